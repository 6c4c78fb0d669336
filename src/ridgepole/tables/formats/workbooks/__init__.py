"""Workbooks: xlsx, xls, xlsb and ods, all read through calamine."""
