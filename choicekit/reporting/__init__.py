"""The HTML page and the workbook."""
