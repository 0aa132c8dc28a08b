"""Imports: each file that is sent to a service, so that it can be listed and undone.

1. The sender reads the file, and makes an `Outline` of it.
2. The `Importer` compares the outline with earlier imports, records the import, and gives a `Plan`.
3. The sender sends the rows that the plan leaves, each marked with the import's number.
4. The importer records what came of them.

The record names no learner. Which answers an import brought is kept with each learner's answers,
in the store and the ledger, so it is rebuilt, backed up and erased with them.
"""
