"""The report on an archive: what it holds, where and when, and how well its photos are located."""
