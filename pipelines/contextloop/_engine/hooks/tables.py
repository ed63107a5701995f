"""A Faust table whose RocksDB stores are opened with our options, and then used directly."""

import functools
from pathlib import Path
from typing import Any, cast

import faust
import rocksdict
from faust.stores import rocksdb

OFFSET_KEY = rocksdb.Store.offset_key
"""Where Faust keeps a store's offset in its changelog."""

_LEAST_SHARED_BYTES = 4 << 20
_MOST_SHARED_BYTES = 32 << 20


@functools.cache
def _shared_memory(cache_bytes: int) -> tuple[rocksdict.Cache, rocksdict.WriteBufferManager]:
    """One budget for the process, whatever the number of tables and partitions."""
    size = min(max(cache_bytes, _LEAST_SHARED_BYTES), _MOST_SHARED_BYTES)
    return rocksdict.Cache(size), rocksdict.WriteBufferManager(size * 3 // 2, False)


class _RocksDB(rocksdb.Store):
    def _open_for_partition(self, partition: int) -> Any:
        block_cache, write_buffers = _shared_memory(cast(Any, self.app).options.cache_bytes)
        blocks = rocksdict.BlockBasedOptions()
        blocks.set_block_cache(block_cache)
        blocks.set_cache_index_and_filter_blocks(True)
        blocks.set_bloom_filter(10, False)
        options = rocksdict.Options(raw_mode=True)
        options.set_block_based_table_factory(blocks)
        options.set_write_buffer_manager(write_buffers)
        options.set_write_buffer_size(8 << 20)
        options.set_arena_block_size(64 << 10)
        options.set_target_file_size_base(16 << 20)
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_max_open_files(256)
        options.set_keep_log_file_num(2)
        options.set_max_log_file_size(1 << 20)
        # Otherwise each store reserves disk for a full write buffer and a large manifest.
        options.set_manifest_preallocation_size(64 << 10)
        return rocksdict.Rdict(str(self.partition_path(partition)), options)


class FaustTable(faust.Table[bytes, bytes]):
    def _new_store(self) -> _RocksDB:
        return _RocksDB("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)

    def partition_path(self, partition: int) -> Path:
        return cast(_RocksDB, self.data).partition_path(partition)


def open_db(table: FaustTable, partition: int) -> Any:
    return cast(_RocksDB, table.data)._db_for_partition(partition)


def close_db(table: FaustTable, partition: int) -> None:
    cast(_RocksDB, table.data)._dbs.pop(partition).close()
