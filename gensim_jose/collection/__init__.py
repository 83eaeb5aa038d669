"""Collections: a model together with a database of its documents' texts.

``collection`` has the public class, whose methods check their arguments and then call
``creating``, ``adding``, ``removing``, ``training`` or ``indexing``. ``change`` saves the model and
the database as one atomic change. The command line is a thin layer over this package.

These names have the same meaning in every module:

reader
    A ``Table``, which reads the user's files, data frame or list of texts.
table
    A ``LoadedTable``: the input after it has been read and tokenized.
position
    The index, from 0, of a row of the table.
store
    ``model.dv``, or a snapshot of it that later additions and removals do not affect.
row, rows
    As a variable, an index into the store. -1 means that there is no such document. The idiom
    ``np.append(values, default)[rows]`` looks up rows and gives `default` for -1.
table row
    A row of the user's input.
removal record
    A row of ``store.removed``. It has hashes of a removed document, so that the document can be
    left out if its old table is read again.
"""

from gensim_jose.collection.collection import Collection

__all__ = ["Collection"]
