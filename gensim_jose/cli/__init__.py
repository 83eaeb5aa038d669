"""The ``gensim-jose`` command. Its modules are not public API.

``parser`` defines the arguments. ``main`` parses them, imports the module that has the command's
name, and calls its ``run(options)``. ``inputs``, ``labels``, ``models``, ``output`` and ``streams``
are helpers that the commands share.
"""
