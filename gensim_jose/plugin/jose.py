"""The ``JoSE`` class: its constructor, and its methods for training, inference and documents.

The vocabulary methods are inherited from ``model.base.BaseModel``, and the storage methods from
``persistence.StoredModel``.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import logging
import os
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from gensim import matutils
from gensim.models import KeyedVectors
from gensim.models.callbacks import CallbackAny2Vec

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats
from gensim_jose.corpus.counts import TrimRule
from gensim_jose.corpus.sources import EncodedSource
from gensim_jose.corpus.tokenizers import get_tokenizer
from gensim_jose.plugin import adding
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.kernel.jose_inner import instruction_set
from gensim_jose.plugin.model import prediction, vocabulary
from gensim_jose.plugin.model import teacher as teaching
from gensim_jose.plugin.model.base import Corpus, CorpusFile, is_auto
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.keyed_vectors import without_secrets
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.persistence import StoredModel
from gensim_jose.plugin.training import run as training
from gensim_jose.plugin.training.cpu import Threading
from gensim_jose.plugin.training.jobs import Job
from gensim_jose.plugin.training.schedule import Schedule, check_alpha_is_positive
from gensim_jose.storage.locations import Location, TransportParams
from gensim_jose.storage.pretrained import read as read_pretrained

logger = logging.getLogger(__name__)

Model = TypeVar("Model", bound="JoSE")

# The default (window, negative). A model without document vectors learns better word vectors from a
# narrower window and more negative samples.
_DEFAULTS_WITH_DOCUMENTS = 7, 4
_DEFAULTS_WORDS_ONLY = 3, 20
# The options of SentenceTransformer.encode that change its output, with the only supported values.
_SUPPORTED_OUTPUT_OPTIONS = {
    "output_value": "sentence_embedding",
    "precision": "float32",
    "truncate_dim": None,
}
_PAPER_SETTINGS = {
    "epochs": 10,
    "min_count": 5,
    "window": 10,
    "margin": 0.15,
    "negative": 2,
    "alpha": 0.04,
    "sample": 1e-3,
    "ns_exponent": 0.75,
    "share_negatives": False,
    "negative_step": "cosine",
    "refine": False,
    "pooling": "frequency",
}


class JoSE(StoredModel):
    """Word and document vectors on the unit sphere (Meng et al., NeurIPS 2019).

    The constructor takes every argument of :class:`gensim.models.doc2vec.Doc2Vec`, in the same
    order, and the arguments of ``Word2Vec`` by name. If it is given a corpus, it builds the
    vocabulary and trains the model.

    Parameters
    ----------
    documents, sentences : iterable, TableCorpus or EncodedCorpus, optional
        The corpus, under either name. Its items are ``TaggedDocument`` objects, lists of tokens or
        raw strings. Lists and strings are tagged by position. The corpus must support repeated
        iteration.
    corpus_file : str, os.PathLike or a list of them, optional
        Paths or smart_open URLs to read instead of `documents`. The files may be compressed. Each
        line is a document, and is tagged with its line number, counted from 0.
    vector_size : int
        The number of dimensions.
    window : int, optional
        The maximum distance between a word and a context word. The default is 7, or 3 with
        ``document_vectors=False``. With 0, words are trained only against documents. Above 50, word
        order within the window is ignored, so a very large window treats each document as an
        unordered set, such as a shopping basket.
    epochs : int, optional
        The number of passes over the corpus. The default is 10, or 20 for raw text with fewer than
        100,000 tokens.
    min_count : int, optional
        Words that occur fewer times are ignored. The default is 5. For raw text, it is 3 below
        100,000 tokens, and 2 below 5,000 tokens.
    alpha, min_alpha : float
        The learning rate decreases linearly from `alpha` to `min_alpha`.
    negative : int, optional
        The number of negative samples for each positive word. The default is 4, or 20 with
        ``document_vectors=False``. With `share_negatives`, twice as many are drawn, rounded up to a
        multiple of 4, and each has a lower weight.
    sample : float or "auto"
        The threshold for subsampling frequent words, as in Doc2Vec. "auto" means 500 divided by the
        number of tokens in the corpus, clipped to between 1e-4 and 1e-2. The attribute ``sample``
        then has the computed value.
    workers : int, optional
        The number of threads. The default, or -1, is the number of usable cores.
    seed : int, optional
        With a seed, the same corpus and number of workers give the same model in every run. Without
        a seed, training on several workers is faster, but each run differs.
    max_vocab_size, max_final_vocab, trim_rule, sorted_vocab, \
ns_exponent, shrink_windows, batch_words, callbacks, comment, dv
        As in Doc2Vec.
    dm, dm_mean, dm_concat, dm_tag_count, dbow_words, sg, hs, cbow_mean, hashfxn, dv_mapfile, \
compute_loss, null_word
        Accepted for compatibility with gensim, but have no effect. The loss is always computed.
    margin : float
        The margin of the hinge loss: how much higher a positive word must score than a negative
        sample. With `refine`, short documents get a larger margin.
    share_negatives : bool
        Whether neighbouring words share their negative samples, which is much faster.
    negative_step : {"plain", "cosine"}
        The multiplier of a negative sample's gradient step: 1 for "plain", or the cosine factor
        from the paper for "cosine".
    refine : bool
        Whether to use this package's improvements on the paper: a different initialisation, a
        learning rate for each vector, and final pooling. Final pooling blends each document vector
        with a weighted mean of its word vectors. With ``document_vectors=False``, each word vector
        is blended with its context vector instead.
    pooling : {"concentration", "frequency"}
        How words are weighted in a document vector. "concentration" favours a word if the documents
        that contain it are similar to each other. After training, ``wv.get_vecattr(word,
        "concentration")`` returns that similarity. "frequency" favours rare words.
    subwords : bool
        Whether ``wv`` and inference estimate an unseen word's vector from its character n-grams.
        The vectors of rare words are then also blended with such estimates.
    document_vectors : bool
        If False, only word vectors are learned, with defaults tuned for that task, and training
        stores nothing in ``dv``. Inference still works.
    shuffle : bool
        Whether to encode the corpus once and shuffle it in each epoch. If False, the documents are
        trained in order, and `documents` is read again in each epoch.
    pretrained : KeyedVectors, str or os.PathLike, optional
        Word vectors, or a file in word2vec format, that initialise the words of the first
        vocabulary.
    teacher : str, os.PathLike, object or array, optional
        A pretrained encoder to learn from: the name or folder of a sentence-transformers model, any
        object with ``encode(texts)``, or an array with a row for each document. The teacher is
        needed only to train on a whole corpus, and not for updates or inference. A name or a folder
        path is saved with the model, but an object or an array is not.
    teacher_documents : int or None
        The number of randomly sampled documents that the teacher encodes. It must be at least 100,
        or None for all documents.
    progress : bool, optional
        Whether to show a progress bar. By default, it is shown on a terminal or in a notebook.
    tokenizer : {"spaces", "words", "words+chars", "text", "web"}, optional
        How to split text into tokens:

        - "spaces" splits at white space, like ``str.split``.
        - "words" gives lower-case words in any script, and pairs of characters for Chinese and
          Japanese.
        - "words+chars" is like "words", but adds the single Chinese and Japanese characters.
        - "text" is like "words+chars", but keeps English contractions in one token.
        - "web" is like "text", but first removes HTML markup.

        The default is "spaces" for `corpus_file`, and "web" for strings and tables. The attribute
        ``tokenizer`` records the choice, and :meth:`tokenize` uses it.
    encoding : str, optional
        The encoding of `corpus_file`. The default is UTF-8, unless the file starts with the
        byte-order mark of another encoding.
    transport_params : dict, optional
        Options for smart_open. They are never saved with the model.
    temp_dir : str or os.PathLike, optional
        The folder for temporary files: a large corpus during training, and a model before it is
        uploaded.

    Attributes
    ----------
    wv, dv : KeyedVectors
        The word vectors and the document vectors. They have length 1 and share one space. A
        document with no known word has a vector of zeros.
    syn1neg : numpy.ndarray
        The context vectors.
    space : str
        An identifier of the coordinate system of the document vectors.
    epoch_losses : list of float
        The mean hinge loss of each epoch trained so far.
    teacher : str, object, array or None
        The argument of that name. Assign to it to change the teacher for later training.
    seed : int
        The argument of that name, or 1 if none was given.
    repeatable : bool
        Whether training on several workers is repeatable. It is initially True if a seed was given.
    stop_training : bool
        A callback can set this to True to end training after the current epoch.
    """

    def __init__(
        self,
        documents: Corpus = None,
        corpus_file: CorpusFile = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = 1,
        dbow_words: int = 0,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: KeyedVectors | None = None,
        dv_mapfile: str | None = None,
        comment: str | None = None,
        trim_rule: TrimRule = None,
        callbacks: Sequence[CallbackAny2Vec] = (),
        window: int | None = None,
        epochs: int | None = None,
        shrink_windows: bool = True,
        *,
        sentences: Corpus = None,
        sg: int | None = None,
        null_word: int = 0,
        alpha: float = 0.04,
        min_alpha: float = 0.0001,
        min_count: int | None = None,
        max_vocab_size: int | None = None,
        max_final_vocab: int | None = None,
        sample: float | Literal["auto"] = "auto",
        seed: int | None = None,
        workers: int | None = None,
        hs: int = 0,
        negative: int | None = None,
        ns_exponent: float = 0.6,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        sorted_vocab: int = 1,
        batch_words: int = 10_000,
        compute_loss: bool = False,
        margin: float = 0.3,
        share_negatives: bool = True,
        negative_step: Literal["plain", "cosine"] = "plain",
        refine: bool = True,
        pooling: Literal["concentration", "frequency"] = "concentration",
        subwords: bool = False,
        document_vectors: bool = True,
        shuffle: bool = True,
        pretrained: KeyedVectors | Location | None = None,
        teacher: Any = None,
        teacher_documents: int | None = teaching.DEFAULT_TEACHER_DOCUMENTS,
        progress: bool | None = None,
        tokenizer: Literal["spaces", "words", "words+chars", "text", "web"] | None = None,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        temp_dir: Location | None = None,
        **unknown: Any,
    ) -> None:
        """Make a model, and train it if a corpus is given. The class describes the arguments."""
        arguments.reject_unknown_keywords("JoSE", unknown, inspect.signature(JoSE).parameters)
        arguments.reject_word2vec_order(dm_mean)
        if sentences is not None:
            if documents is not None:
                raise TypeError("give the corpus as documents or as sentences, not both")
            documents = sentences
        if sg is not None:  # gensim stores sg and dm in one attribute
            dm = 1 - arguments.flag("sg", sg)
        has_documents = arguments.flag("document_vectors", document_vectors)
        default_window, default_negative = (
            _DEFAULTS_WITH_DOCUMENTS if has_documents else _DEFAULTS_WORDS_ONLY
        )
        window = default_window if window is None else window
        # In gensim, hs=1 with negative=0 selects hierarchical softmax, which JoSE does not have.
        negative = default_negative if negative is None or (hs and negative == 0) else negative
        # These two defaults are provisional: prepare_vocab adapts them to the size of the corpus.
        size_dependent = {"min_count": min_count, "epochs": epochs}
        defaults = {
            name: value
            for name, value in vocabulary.default_settings().items()
            if size_dependent[name] is None
        }
        gensim_settings = arguments.checked(
            vector_size=vector_size, window=window, shrink_windows=shrink_windows,
            alpha=alpha, min_alpha=min_alpha, max_vocab_size=max_vocab_size,
            max_final_vocab=max_final_vocab, seed=1 if seed is None else seed, workers=workers,
            negative=negative, ns_exponent=ns_exponent,
            batch_words=batch_words, sample=0 if is_auto(sample) else sample,
            **size_dependent | defaults,
        )  # fmt: skip
        jose_settings = arguments.checked(
            margin=margin, share_negatives=share_negatives, negative_step=negative_step,
            refine=refine, shuffle=shuffle, progress=progress, encoding=encoding,
            transport_params=transport_params, temp_dir=temp_dir, pooling=pooling,
            subwords=subwords, document_vectors=document_vectors,
            teacher_documents=teacher_documents,
        )  # fmt: skip
        arguments.checked(callbacks=callbacks, trim_rule=trim_rule)
        if tokenizer is not None:
            get_tokenizer(tokenizer)  # raises an error if the name is unknown
        if not (document_vectors or window):
            raise ValueError(
                "window=0 trains words only against documents, so it needs document_vectors=True. "
                "Use a larger window, or turn document vectors on."
            )
        instruction_set()  # raises an error early if GENSIM_JOSE_SIMD is invalid
        if isinstance(pretrained, (str, os.PathLike)):
            pretrained = read_pretrained(pretrained, transport_params)
        for name, vectors in (("dv", dv), ("pretrained", pretrained)):
            arguments.check_vectors(name, vectors, gensim_settings["vector_size"])
        if hs or dm != 1 or dm_mean is not None or dm_concat or dm_tag_count != 1 or dbow_words:
            logger.info(
                "sg, hs, dm, dm_mean, dm_concat, dm_tag_count and dbow_words have no effect: "
                "JoSE has one architecture, which trains words and documents together"
            )

        self.__dict__.update(
            jose_settings, stop_training=False, epoch_losses=[], _trim_rule=trim_rule
        )
        self.repeatable = seed is not None
        self._defaults, self.teacher = defaults, teaching.checked(teacher)
        if teacher is not None:
            teaching.check_model(self)
        self.embedding = Embedding(gensim_settings["vector_size"], without_secrets(pretrained))
        self.embedding.tokenizer = tokenizer
        has_corpus = documents is not None or corpus_file is not None
        # The corpus is not passed on, because Doc2Vec would start training before this constructor
        # has finished.
        super().__init__(
            dm=dm, dbow_words=dbow_words, dm_tag_count=dm_tag_count, dv_mapfile=dv_mapfile,
            callbacks=() if has_corpus else callbacks, hashfxn=hashfxn,
            cbow_mean=cbow_mean if dm_mean is None else dm_mean, sorted_vocab=sorted_vocab,
            compute_loss=compute_loss, **gensim_settings,
        )  # fmt: skip
        if is_auto(sample):
            self.sample = sample
        self.comment, self.dm_concat = comment, int(dm_concat)
        if dv is not None:
            self.dv = dv
        if has_corpus:
            self._build_and_train(documents, corpus_file, callbacks)

    def _build_and_train(
        self, documents: Corpus, corpus_file: CorpusFile, callbacks: Sequence[CallbackAny2Vec]
    ) -> None:
        """Build the vocabulary and train, reading the corpus only once where possible.

        This calls the public ``build_vocab`` and ``train``, because subclasses may override them.
        """
        source = self._source(documents, corpus_file, passes=self.epochs + 1)
        is_streamed = source.stream and not self.shuffle
        with contextlib.ExitStack() as stack:
            if not is_streamed and not self.max_vocab_size:
                documents, corpus_file = stack.enter_context(source.encoded()), None
                source = EncodedSource(documents, self.document_vectors)
            self._resolved = documents, corpus_file, source
            stack.callback(setattr, self, "_resolved", None)
            self.build_vocab(documents, corpus_file=corpus_file)
            self.train(
                documents,
                corpus_file=corpus_file,
                total_examples=self.corpus_count,
                total_words=self.corpus_total_words,
                epochs=self.epochs,
                callbacks=callbacks,
            )

    @classmethod
    def paper(
        cls: type[Model], documents: Corpus = None, corpus_file: CorpusFile = None, **kwargs: Any
    ) -> Model:
        """Create a model that uses exactly the update rule and the settings of the paper.

        Parameters
        ----------
        documents, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        **kwargs
            Any other arguments of :class:`JoSE`. They override the paper's settings.

        Returns
        -------
        JoSE
            The new model, which is trained if a corpus was given.
        """
        return cls(documents, corpus_file, **{**_PAPER_SETTINGS, **kwargs})

    # Training

    def train(
        self,
        corpus_iterable: Corpus = None,
        corpus_file: CorpusFile = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        callbacks: Sequence[CallbackAny2Vec] = (),
        *,
        compute_loss: bool = False,
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> tuple[int, int]:
        """Train on a corpus, or resume a training run that was interrupted.

        A run is unfinished after Ctrl-C, after an early stop, or in a model loaded from a
        checkpoint. Its learning-rate schedule is resumed if the corpus has the same size, and the
        learning rates are unchanged. With ``epochs=model.epochs``, the remaining epochs are
        trained. If `epochs` is at most the number that remain, that many are trained. Any other
        value starts a new schedule, and so does passing `start_alpha`.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        total_examples, total_words : int, optional
            The number of documents and of tokens in the corpus. An iterable corpus needs one of the
            two, usually ``total_examples=model.corpus_count``.
        epochs : int
            The number of passes over the corpus, usually ``model.epochs``.
        start_alpha, end_alpha : float, optional
            The first and the last learning rate. They are also stored as ``model.alpha`` and
            ``model.min_alpha``, for later calls.
        queue_factor, report_delay, callbacks
            As in Doc2Vec.
        word_count, compute_loss
            Accepted for compatibility with gensim, but have no effect.
        encoding, transport_params : optional
            How to read this `corpus_file`. The defaults are the model's attributes.

        Returns
        -------
        tuple of int
            The number of tokens that were trained on after subsampling, and the number of tokens
            that were read.
        """
        passes = epochs if isinstance(epochs, int) else 1
        source = self._source(corpus_iterable, corpus_file, encoding, transport_params, passes)
        if epochs is None:
            raise ValueError("You must specify an explicit epochs count, usually model.epochs.")
        if source.needs_totals and total_examples is None and total_words is None:
            raise ValueError(
                "You must specify total_examples or total_words, usually "
                "total_examples=model.corpus_count."
            )
        check_alpha_is_positive(
            self.alpha if start_alpha is None else start_alpha, self.train_count
        )
        arguments.checked(start_alpha=start_alpha, end_alpha=end_alpha)
        schedule_arguments = arguments.checked(
            alpha=self.alpha if start_alpha is None else start_alpha,
            min_alpha=self.min_alpha if end_alpha is None else end_alpha,
            epochs=epochs, total_examples=total_examples, total_words=total_words,
        )  # fmt: skip
        thread_options = arguments.checked(queue_factor=queue_factor, report_delay=report_delay)
        threads = Threading(self._worker_loop, self._log_epoch_progress, **thread_options)
        callbacks = arguments.checked(callbacks=callbacks)["callbacks"]
        restarts_schedule = start_alpha is not None
        # Reuse the corpus that build_vocab encoded, if the documents have not changed since.
        if self.shuffle and self._cached_corpus and self._cached_corpus.holds(corpus_iterable):
            source = EncodedSource(self._cached_corpus.corpus, self.document_vectors)
        self._cached_corpus = None
        started = time.perf_counter()
        with self.dv.in_training():
            run = training.train(
                self, source, Schedule(**schedule_arguments), restarts_schedule, threads, callbacks
            )
            self._log_train_end(
                run.read_tokens, run.trained_tokens, time.perf_counter() - started + 1e-9, run.jobs
            )
            self.train_count += 1
            run.notify("on_train_end")
        return run.trained_tokens, run.read_tokens

    def _do_train_job(self, job: Job, alpha: float, inits: None) -> tuple[int, int]:
        """Run a job for gensim's worker loop. Return the numbers of tokens trained on and read."""
        return job.run()

    def _get_thread_working_mem(self) -> None:
        """Skip gensim's per-thread buffers, because the kernel allocates its own."""

    # Inference

    def tokenize(self, text: str) -> list[str]:
        """Split a text into tokens with the model's ``tokenizer``.

        Parameters
        ----------
        text : str
            A raw text.

        Returns
        -------
        list of str
            The tokens, including any that are not in the vocabulary.
        """
        return get_tokenizer(self.tokenizer)(text)

    def infer_vector(
        self,
        doc_words: Iterable[str],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Infer the vector of a new document.

        The result depends only on the model, the words and the arguments. Inference does not change
        the model, so several threads may use one model at once.

        Parameters
        ----------
        doc_words : iterable of str
            The document's tokens. Unknown tokens are ignored, unless the model has
            ``subwords=True``.
        alpha, min_alpha, epochs : optional
            The schedule of gradient descent, which starts from the weighted mean of the word
            vectors. If none of the three is given, a model with the default `pooling` and `refine`
            skips gradient descent. The defaults are 0.04, 0.0001 and 2 epochs (10 with
            ``refine=False``), whatever values were used in training.

        Returns
        -------
        numpy.ndarray
            A vector of length 1, or zeros if no word is known.
        """
        return Inferrer(self, alpha, min_alpha, epochs).infer_one(doc_words)

    def infer_vectors(
        self,
        documents: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Infer the vectors of many documents, using all of the model's workers.

        Parameters
        ----------
        documents : iterable or TableCorpus
            Lists of tokens, ``TaggedDocument`` objects or raw strings. For a model that was trained
            on lists of tokens, set ``model.tokenizer`` before passing raw strings. The documents
            are read once, so a generator is accepted.
        alpha, min_alpha, epochs : optional
            As for :meth:`infer_vector`.

        Returns
        -------
        numpy.ndarray
            A row for each document, equal to the result of :meth:`infer_vector`.
        """
        return Inferrer(self, alpha, min_alpha, epochs).infer_many(documents)

    def encode(
        self, sentences: str | Iterable[str], *, convert_to_tensor: bool = False, **options: Any
    ) -> Any:
        """Return the vectors of raw texts, like a sentence-transformers model.

        Parameters
        ----------
        sentences : str or iterable of str
            The texts, which are split with the model's ``tokenizer``. For a model that was trained
            on lists of tokens, set that attribute first.
        convert_to_tensor : bool
            Whether to return a PyTorch tensor.
        **options
            Other arguments of ``SentenceTransformer.encode``. Most, such as ``batch_size`` and
            ``normalize_embeddings``, have no effect. A non-default ``output_value``, ``precision``
            or ``truncate_dim`` raises ``ValueError``.

        Returns
        -------
        numpy.ndarray
            A float32 row of length 1 for each text, or a single vector if `sentences` is a string.
            A text with no known word gets zeros.
        """
        for name, supported in _SUPPORTED_OUTPUT_OPTIONS.items():
            if options.get(name, supported) != supported:
                raise ValueError(
                    f"JoSE cannot encode with {name}={options[name]!r}; omit that argument"
                )
        if self.embedding.tokenizer is None and len(self.wv):
            raise ValueError(
                "this model was trained on lists of tokens, so it does not know how to split a "
                "text. Set model.tokenizer to 'web', 'words' or 'spaces', whichever is closest "
                "to how the training texts were split."
            )
        is_single_text = isinstance(sentences, str)
        vectors = self.infer_vectors([sentences] if is_single_text else sentences)
        vectors = vectors[0] if is_single_text else vectors
        return (
            importlib.import_module("torch").from_numpy(vectors) if convert_to_tensor else vectors
        )

    def predict_output_word(
        self, context_words_list: Iterable[Any], topn: int | None = 10
    ) -> list[tuple[Any, float]] | None:
        """Predict the words that are most likely to occur together with the given words.

        Parameters
        ----------
        context_words_list : list
            The context words, or their row numbers in ``wv``. Unknown words are ignored. The
            probability of a context word itself is capped at its relative frequency in the corpus.
        topn : int or None
            The number of words to return, or None for the whole vocabulary.

        Returns
        -------
        list of (word, float) or None
            Words and their probabilities, most probable first. The probabilities of the whole
            vocabulary sum to 1. The result is None if no context word is known.
        """
        if isinstance(context_words_list, str):
            raise TypeError("give a list of words, not a string; see model.tokenize")
        rows = np.array([self.wv.get_index(word, -1) for word in context_words_list], np.int64)
        rows = rows[(rows >= 0) & (rows < self.embedding.vocabulary_size())]
        if not len(rows):
            logger.warning("none of the context words is in the vocabulary")
            return None
        probabilities = prediction.chances(self.embedding, Settings.of(self), rows)
        top_rows = matutils.argsort(probabilities, topn, reverse=True)
        return [(self.wv.index_to_key[row], float(probabilities[row])) for row in top_rows]

    def add_documents(self, documents: Iterable[Any]) -> list[Hashable]:
        """Infer the vectors of new documents and add them to ``dv``. No existing vector changes.

        Parameters
        ----------
        documents : iterable or TableCorpus
            As for :meth:`infer_vectors`. Untagged documents get consecutive int tags, starting
            after the highest int tag so far. If the corpus repeats the model's documents, as a file
            that has grown does, the repeated documents are skipped. Every tagged document needs at
            least one tag that the model does not have; otherwise ``ValueError`` is raised and
            nothing is added. A new tag that is shared by several documents gets their mean
            direction, weighted by document length.

        Returns
        -------
        list
            The new tags.

        Notes
        -----
        Other threads may search, infer, add and save during this call.
        """
        return adding.add_documents(self, documents)

    def remove_documents(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents from the model.

        Their vectors and kept columns are removed at once, and any stored texts at the next save.
        The other documents keep their tags. Word counts and word vectors do not change.

        Parameters
        ----------
        tags : list, or a single tag
            The tags to remove. If any tag is unknown, ``KeyError`` is raised and nothing is
            removed.
        """
        self.dv.remove(arguments.as_item_list(tags))

    def records(self, results: Iterable[Any]) -> list[dict[str, Any]]:
        """Look up the kept columns of some documents.

        Parameters
        ----------
        results : list
            Tags, or (tag, score) pairs such as ``dv.most_similar`` returns.

        Returns
        -------
        list of dict
            A dict for each result, with ``"tag"``, ``"score"`` if a score was given, and the kept
            columns. If a kept column is itself named "tag" or "score", the result's own value is
            under ``"tag_"`` or ``"score_"``.
        """
        return self.dv.snapshot().records(arguments.as_item_list(results))
