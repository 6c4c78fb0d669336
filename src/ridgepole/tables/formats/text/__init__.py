"""Text files: CSV and its kin, in any encoding, and perhaps packed with gzip."""
