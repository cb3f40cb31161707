"""The report on an archive: what it holds, where and when, and how well its photos are located.

`inputs` and `study` prepare the data. `counts`, `geography`, `recall` and `indicator_scores` each
make sections of figures and tables from it, and `page` writes them into a folder.
"""
