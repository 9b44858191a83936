"""A `.meta` file with its checkpoint as a source."""

import os
import weakref

import tensorflow as tf
from google.protobuf.message import DecodeError
from google.protobuf.text_format import ParseError
from tensorflow.python.framework.meta_graph import read_meta_graph_file

from .. import storage
from ..artifacts.hashing import digest_file, hash_digests
from ..errors import InputError, ModelError
from ..graph.local_folders import local_folder
from ..graph.meta_graph import signature_defs
from ..graph.repairs import repair
from .graph_sources import GraphSource, SessionSource
from .settings import SourceSettings


def open_meta_file(path: str, settings: SourceSettings) -> GraphSource:
    local = os.path.join(_local_neighbours(path), os.path.basename(path))
    try:
        meta_graph = read_meta_graph_file(local)
    except (DecodeError, OSError, ParseError, UnicodeDecodeError) as error:
        raise ModelError(f"{path} is cut short or is not a MetaGraphDef: {str(error)[:200]}") from error
    if not meta_graph.graph_def.node:
        raise ModelError(f"{path} holds no graph")
    notes, files = repair(meta_graph), [local]
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        try:
            saver = tf.compat.v1.train.import_meta_graph(meta_graph, clear_devices=True)
            if saver is not None:
                checkpoint = settings.checkpoint or _checkpoint_beside(path, local)
                prefix = _local_checkpoint(checkpoint)
                saver.restore(session, prefix)
                files.append(f"{prefix}.index")  # it holds a checksum of each variable
                notes.append(f"restored the variables from {checkpoint}")
            session.run([tf.compat.v1.tables_initializer(), tf.compat.v1.local_variables_initializer()])
        except (KeyError, ValueError, tf.errors.OpError) as error:
            raise ModelError(f"{path} does not load: {getattr(error, 'message', error)!s:.600}") from error
    source = SessionSource(session, signature_defs(meta_graph), settings)
    source.kind, source.notes = ".meta file", tuple(notes)
    source.content_hash = hash_digests({os.path.splitext(file)[1]: digest_file(file) for file in files})
    weakref.finalize(source, session.close)
    return source


def _checkpoint_beside(path: str, local: str) -> str:
    """The checkpoint of the same name, or else the latest one that the folder's `checkpoint` file lists."""
    if os.path.exists(local.removesuffix(".meta") + ".index"):
        return path.removesuffix(".meta")
    state = tf.train.get_checkpoint_state(os.path.dirname(local))
    # The file holds the path from the time of training; the folder may have moved since.
    latest = os.path.basename(state.model_checkpoint_path) if state else ""
    if not latest.startswith(os.path.basename(path).removesuffix(".meta") + "-"):
        raise InputError(f"there is no checkpoint beside {path}; give its prefix with --checkpoint")
    return storage.join(os.path.dirname(path), latest)


def _local_checkpoint(checkpoint: str) -> str:
    prefix = checkpoint.removesuffix(".index")
    if not storage.exists(f"{prefix}.index"):
        raise InputError(f"there is no {prefix}.index; a checkpoint is named by its prefix, as in run/model.ckpt-1000")
    return os.path.join(_local_neighbours(prefix), os.path.basename(prefix))


def _local_neighbours(path: str) -> str:
    return local_folder(os.path.dirname(path) or ".")
