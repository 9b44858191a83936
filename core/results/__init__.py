"""Result tables, TFMA's file formats and the report."""
