"""Which of today's rows is which of an earlier table's."""
