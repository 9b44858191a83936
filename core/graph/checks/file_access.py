"""Ops that reach outside the model: they make it depend on one machine, or let it harm the server."""

from collections.abc import Collection, Iterator
from typing import Any

from .findings import Code, Finding
from .ops import by_op, place_of, severity_of
from .subject import Subject
from .wiring import Site

# With the inputs that hold paths. These may read the model's own assets.
_READERS = {
    "ReadFile": (0,),
    "InitializeTableFromTextFile": (1,),
    "InitializeTableFromTextFileV2": (1,),
    "GenerateVocabRemapping": (0, 1),
    "TextLineDataset": (0,),
    "TFRecordDataset": (0,),
    "TFRecordDatasetV2": (0,),
    "FixedLengthRecordDataset": (0,),
    "FixedLengthRecordDatasetV2": (0,),
    "CSVDataset": (0,),
    "CSVDatasetV2": (0,),
    "ExperimentalCSVDataset": (0,),
}
_RESTORERS = frozenset({"Restore", "RestoreSlice", "RestoreV2", "DTensorRestoreV2"})
_SAVERS = frozenset({"Save", "SaveSlices", "SaveV2", "MergeV2Checkpoints"})
# Graphs carry spare copies of these that nothing runs, such as each tower's saver or a warm start's initialisers.
_HARMLESS_IF_IDLE = _RESTORERS | _SAVERS | {
    "GenerateVocabRemapping", "InitializeTableFromTextFile", "InitializeTableFromTextFileV2", "LoadAndRemapMatrix",
}  # fmt: skip
_CACHES = frozenset({"CacheDataset", "CacheDatasetV2"})  # in memory if the file name is empty
# Ops that touch a file or the network only if this attribute asks them to.
_BY_ATTRIBUTE = {"PrintV2": "output_stream", "FixedUnigramCandidateSampler": "vocab_file"} | dict.fromkeys(
    ("DebugIdentity", "DebugIdentityV2", "DebugIdentityV3", "DebugNanCount", "DebugNumericSummary"), "debug_urls"
)
_ALWAYS = frozenset({
    "WriteFile", "MatchingFiles", "MatchingFilesDataset", "ExperimentalMatchingFilesDataset", "ImmutableConst",
    "ReaderRead", "ReaderReadV2", "ReaderReadUpTo", "ReaderReadUpToV2", "RecordInput", "Skipgram", "LoadAndRemapMatrix",
    "DatasetToTFRecord", "ExperimentalDatasetToTFRecord", "SaveDataset", "SaveDatasetV2", "LoadDataset",
    "SnapshotDataset", "SnapshotDatasetV2", "SnapshotDatasetReader", "SnapshotChunkDataset", "DistributedSave",
    "ListSnapshotChunksDataset", "LMDBDataset", "ExperimentalLMDBDataset", "SqlDataset", "ExperimentalSqlDataset",
    "CreateSummaryFileWriter", "CreateSummaryDbWriter", "DumpTensor", "CalibrationStatisticsSaver",
    "DataServiceDataset", "DataServiceDatasetV2", "DataServiceDatasetV3", "DataServiceDatasetV4", "RegisterDataset",
    "RegisterDatasetV2", "RpcClient", "RpcServer",
})  # fmt: skip

FILE_OPS = _ALWAYS.union(_READERS, _RESTORERS, _SAVERS, _CACHES, _BY_ATTRIBUTE)


def check_file_access(subject: Subject, allowed_ops: Collection[str]) -> Iterator[Finding]:
    suspects = subject.wiring.find(FILE_OPS.difference(allowed_ops))
    for op, sites in by_op(subject, (site for site in suspects if _reaches_outside(subject, site))).items():
        if op in _READERS:
            message = f"{op} reads a path that the loader does not point at one of the model's assets"
        else:
            message = f"{op} can reach files or hosts outside the model"
        yield Finding.of(Code.FILE_OP, place_of(sites), message, severity_of(subject, sites))


def _reaches_outside(subject: Subject, site: Site) -> bool:
    wiring = subject.wiring
    node = wiring.nodes[site]
    if node.op in _HARMLESS_IF_IDLE and site not in subject.serving and site not in subject.initialising:
        if site not in subject.restoring:
            return False
        if node.op in _RESTORERS:
            return wiring.sources(site, 0) != {Site.of(subject.meta_graph.saver_def.filename_tensor_name)}
    if node.op in _READERS:
        # The parameters of a function that nothing calls cannot be traced.
        return site.function in wiring.loaded and not all(_is_asset(subject, site, i) for i in _READERS[node.op])
    if node.op in _CACHES:
        names = [wiring.nodes[source] for source in wiring.sources(site, 1)]
        return not names or any(name.op != "Const" or _holds_text(name.attr["value"].tensor) for name in names)
    if node.op in _BY_ATTRIBUTE:
        value = node.attr.get(_BY_ATTRIBUTE[node.op])
        if node.op == "PrintV2":
            return value is not None and value.s.startswith(b"file://")
        return value is not None and bool(value.s or value.list.s)
    return True


def _is_asset(subject: Subject, site: Site, position: int) -> bool:
    assets = set(map(Site.of, subject.assets))
    # The loader feeds asset paths only while it loads. Later, such a tensor gives the exporting machine's path.
    if site in subject.serving and subject.wiring.sources(site, position) & assets:
        return False
    sources = subject.wiring.sources(site, position, through_variables=True)
    return bool(sources) and sources <= assets


def _holds_text(tensor: Any) -> bool:
    return any(tensor.string_val) or bool(tensor.tensor_content)
