"""Groups of TensorFlow ops that the readers, checks and writers of graphs all need to tell apart."""

PYTHON_OPS = frozenset({"PyFunc", "PyFuncStateless", "EagerPyFunc"})
VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})
STATIC_TABLE_OPS = frozenset({"HashTable", "HashTableV2"})  # these need filling; a mutable table may start empty
TABLE_INITIALIZER_OPS = frozenset({
    "InitializeTable", "InitializeTableV2", "InitializeTableFromTextFile", "InitializeTableFromTextFileV2",
    "InitializeTableFromDataset", "LookupTableImport", "LookupTableImportV2",
})  # fmt: skip
