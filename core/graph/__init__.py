"""MetaGraphDef: node encoding, collections, signatures, static checks, repairs and writing."""
