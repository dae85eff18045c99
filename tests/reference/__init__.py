"""What tests share: tables, and slow or independent ways to the right answer."""
