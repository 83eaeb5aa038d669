"""The JoSE class: its parameters, and its public methods."""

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
from gensim_jose.corpus.tokenizers import tokenizer_named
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

# The default window and negative. Words alone gain from nearer contexts and more negatives.
_WITH_DOCUMENTS = 7, 4
_WORDS_ALONE = 3, 20
_USUAL_OUTPUT = {"output_value": "sentence_embedding", "precision": "float32", "truncate_dim": None}
_PAPER = {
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

    Takes every argument of :class:`gensim.models.doc2vec.Doc2Vec`, in the same order.
    It takes those of ``Word2Vec`` by name. Given a corpus, it builds the vocabulary and trains.

    Parameters
    ----------
    documents, sentences : iterable, TableCorpus or EncodedCorpus, optional
        The corpus, under either name. It holds ``TaggedDocument``, or else lists of tokens or
        raw strings, which are tagged by position. It must be possible to iterate over it again.
    corpus_file : str, os.PathLike or a list of them, optional
        In place of `documents`: paths or smart_open URLs, compressed or not. Each line is
        a document, tagged with its number from 0.
    vector_size : int
        The number of dimensions.
    window : int, optional
        The greatest distance between a word and its context: by default 7, or 3 without
        `document_vectors`. With 0, words are trained against documents alone. Over 50, the order
        of the words within it does not count, so a huge one stands for a whole basket.
    epochs : int, optional
        Passes over the corpus: by default 10, or 20 for raw text of under 100,000 tokens.
    min_count : int, optional
        Rarer words are left out. By default 5; for such text 3, or 2 under 5,000 tokens.
    alpha, min_alpha : float
        The learning rate falls linearly from one to the other.
    negative : int, optional
        Negative words for each positive one: by default 4, or 20 without `document_vectors`.
        When shared, twice as many are drawn, rounded up to a multiple of 4, and each weighs less.
    sample : float or "auto"
        As in Doc2Vec. By default 500 / the corpus's tokens, within 1e-4 and 1e-2; the
        attribute then holds that number.
    workers : int, optional
        Threads; by default, or with -1, every usable core.
    seed : int, optional
        Given a seed, the same corpus and number of workers give the same model in every run.
        Without one, ``seed`` is 1, and several workers train a little faster but not repeatably.
    max_vocab_size, max_final_vocab, trim_rule, sorted_vocab, \
ns_exponent, shrink_windows, batch_words, callbacks, comment, dv
        As in Doc2Vec.
    dm, dm_mean, dm_concat, dm_tag_count, dbow_words, sg, hs, cbow_mean, hashfxn, dv_mapfile, \
compute_loss, null_word
        Accepted, with no effect. The loss is always computed.
    margin : float
        By how much a true word must outscore a negative one. `refine` widens it in short
        documents.
    share_negatives : bool
        Whether neighbouring words share their negatives, which is much faster.
    negative_step : {"plain", "cosine"}
        The multiplier of a negative word's step: 1, or the paper's cosine.
    refine : bool
        Whether to go beyond the paper in the start, the step sizes and the finish, which
        blends each document with its pooled words, or else each word with its context vector.
    pooling : {"concentration", "frequency"}
        What weighs a word in a document: how alike the documents that hold it are, which
        ``wv.get_vecattr(word, "concentration")`` gives after training, or how rare it is.
    subwords : bool
        Whether ``wv`` and inference guess an unseen word's vector from its spelling. Rare words
        are then blended with their own guesses.
    document_vectors : bool
        If False, only words are learned, with the defaults that suit them, and ``dv`` takes no
        memory. Inference still works.
    shuffle : bool
        Whether to encode the corpus once and reorder it each epoch. If not, it is taken in
        order, and `documents` are read again each epoch.
    pretrained : KeyedVectors, str or os.PathLike, optional
        Word vectors, or a word2vec-format file, to start the first vocabulary from.
    teacher : str, os.PathLike, object or array, optional
        A pretrained encoder to learn from: the name or folder of a sentence-transformers model,
        any object with ``encode(texts)``, or an array with a row for each document. It is needed
        only to train on a whole corpus, and only a name or a folder is saved with the model.
    teacher_documents : int or None
        The size of the random sample that the teacher encodes: at least 100, or None for all.
    progress : bool, optional
        Whether to show a progress bar; by default, on a terminal or in a notebook.
    tokenizer : {"spaces", "words", "words+chars", "text", "web"}, optional
        How to split text: as ``str.split`` does; into lower-case words in any script, with
        pairs of characters for Chinese and Japanese; with their single characters too; with
        English contractions whole as well; or also without HTML's markup. By default the first
        for `corpus_file` and the last for strings and tables. The attribute then says which, and
        :meth:`tokenize` follows it.
    encoding : str, optional
        Of `corpus_file`; by default UTF-8, or what a byte-order mark says.
    transport_params : dict, optional
        Passed to smart_open. Never saved with the model.
    temp_dir : str or os.PathLike, optional
        Where a large corpus is kept during training, and a model before it is uploaded.

    Attributes
    ----------
    wv, dv : KeyedVectors
        Words and documents, of length 1 and in one space.
    syn1neg : numpy.ndarray
        The context vectors.
    space : str
        The name of the space that documents lie in.
    epoch_losses : list of float
        The mean hinge loss of every epoch trained so far.
    repeatable : bool
        Whether several workers train repeatably. It starts as whether a seed was given.
    stop_training : bool
        A callback sets this to end training after the current epoch.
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
        teacher_documents: int | None = teaching.USUAL_DOCUMENTS,
        progress: bool | None = None,
        tokenizer: Literal["spaces", "words", "words+chars", "text", "web"] | None = None,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        temp_dir: Location | None = None,
        **unknown: Any,
    ) -> None:
        arguments.refuse_unknown("JoSE", unknown, inspect.signature(JoSE).parameters)
        arguments.refuse_word2vec_order(dm_mean)
        if sentences is not None:
            if documents is not None:
                raise TypeError("give the corpus as documents or as sentences, not both")
            documents = sentences
        if sg is not None:  # gensim keeps the two in one attribute
            dm = 1 - arguments.flag("sg", sg)
        has_documents = arguments.flag("document_vectors", document_vectors)
        usual_window, usual_negative = _WITH_DOCUMENTS if has_documents else _WORDS_ALONE
        window = usual_window if window is None else window
        negative = usual_negative if negative is None or (hs and negative == 0) else negative
        given = {"min_count": min_count, "epochs": epochs}
        defaults = {name: n for name, n in vocabulary.defaults_for().items() if given[name] is None}
        inherited = arguments.checked(
            vector_size=vector_size, window=window, shrink_windows=shrink_windows,
            alpha=alpha, min_alpha=min_alpha, max_vocab_size=max_vocab_size,
            max_final_vocab=max_final_vocab, seed=1 if seed is None else seed, workers=workers,
            negative=negative, ns_exponent=ns_exponent,
            batch_words=batch_words, sample=0 if is_auto(sample) else sample,
            **given | defaults,
        )  # fmt: skip
        own = arguments.checked(
            margin=margin, share_negatives=share_negatives, negative_step=negative_step,
            refine=refine, shuffle=shuffle, progress=progress, encoding=encoding,
            transport_params=transport_params, temp_dir=temp_dir, pooling=pooling,
            subwords=subwords, document_vectors=document_vectors,
            teacher_documents=teacher_documents,
        )  # fmt: skip
        arguments.checked(callbacks=callbacks, trim_rule=trim_rule)
        if tokenizer is not None:
            tokenizer_named(tokenizer)
        if not (document_vectors or window):
            raise ValueError("window=0 trains words against documents; it needs document_vectors")
        instruction_set()
        if isinstance(pretrained, (str, os.PathLike)):
            pretrained = read_pretrained(pretrained, transport_params)
        for name, vectors in (("dv", dv), ("pretrained", pretrained)):
            arguments.check_vectors(name, vectors, inherited["vector_size"])
        if hs or dm != 1 or dm_mean is not None or dm_concat or dm_tag_count != 1 or dbow_words:
            logger.info(
                "sg, hs, dm, dm_mean, dm_concat, dm_tag_count and dbow_words have no effect: "
                "JoSE has one architecture, which trains words and documents together"
            )

        self.__dict__.update(own, stop_training=False, epoch_losses=[], _trim_rule=trim_rule)
        self.repeatable = seed is not None
        self._defaults, self.teacher = defaults, teaching.checked(teacher)
        if teacher is not None:
            teaching.check_model(self)
        self.embedding = Embedding(inherited["vector_size"], without_secrets(pretrained))
        self.embedding.tokenizer = tokenizer
        has_corpus = documents is not None or corpus_file is not None
        # Given a corpus, Doc2Vec would train before this constructor has finished.
        super().__init__(
            dm=dm, dbow_words=dbow_words, dm_tag_count=dm_tag_count, dv_mapfile=dv_mapfile,
            callbacks=() if has_corpus else callbacks, hashfxn=hashfxn,
            cbow_mean=cbow_mean if dm_mean is None else dm_mean, sorted_vocab=sorted_vocab,
            compute_loss=compute_loss, **inherited,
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
        """Read the corpus only once where that is possible. Subclasses may override each step."""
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
        """Make a model with exactly the paper's update and settings.

        Parameters
        ----------
        documents, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        **kwargs
            Any other argument of :class:`JoSE`. These override the paper's settings.

        Returns
        -------
        JoSE
        """
        return cls(documents, corpus_file, **{**_PAPER, **kwargs})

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
        """Train on a corpus, or go on with a run that was interrupted.

        A model from a checkpoint, from Ctrl-C or from an early stop continues its schedule
        if the corpus has the same size and `epochs` is either ``model.epochs`` or no more
        than remain. Pass `start_alpha` to start a new run instead.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        total_examples, total_words : int, optional
            Its size. An iterable needs one of them, usually ``model.corpus_count``.
        epochs : int
            Passes over the corpus, usually ``model.epochs``.
        start_alpha, end_alpha : float, optional
            In place of the model's ``alpha`` and ``min_alpha``.
        word_count, queue_factor, report_delay, callbacks, compute_loss
            As in Doc2Vec.
        encoding, transport_params : optional
            For this `corpus_file`, in place of the model's.

        Returns
        -------
        tuple of int
            The tokens trained on after subsampling, and the tokens read.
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
        wanted = arguments.checked(
            alpha=self.alpha if start_alpha is None else start_alpha,
            min_alpha=self.min_alpha if end_alpha is None else end_alpha,
            epochs=epochs, total_examples=total_examples, total_words=total_words,
        )  # fmt: skip
        pacing = arguments.checked(queue_factor=queue_factor, report_delay=report_delay)
        threads = Threading(self._worker_loop, self._log_epoch_progress, **pacing)
        callbacks = arguments.checked(callbacks=callbacks)["callbacks"]
        afresh = start_alpha is not None
        if self.shuffle and self._remembered and self._remembered.holds(corpus_iterable):
            source = EncodedSource(self._remembered.corpus, self.document_vectors)
        self._remembered = None
        started = time.perf_counter()
        with self.dv.in_training():
            run = training.train(self, source, Schedule(**wanted), afresh, threads, callbacks)
            self._log_train_end(run.read, run.kept, time.perf_counter() - started + 1e-9, run.jobs)
            self.train_count += 1
            run.notify("on_train_end")
        return run.kept, run.read

    def _do_train_job(self, job: Job, alpha: float, inits: None) -> tuple[int, int]:
        return job.run()

    def _get_thread_working_mem(self) -> None:
        """The kernel has its own."""

    # Inference

    def tokenize(self, text: str) -> list[str]:
        """Split a text with the model's ``tokenizer``, as its training texts were split."""
        return tokenizer_named(self.tokenizer)(text)

    def infer_vector(
        self,
        doc_words: Iterable[str],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Infer the vector of a new document.

        The result depends only on the model, the words and the arguments. The model is
        not written to, so threads may share it.

        Parameters
        ----------
        doc_words : iterable of str
            The document's tokens. Unknown ones are ignored.
        alpha, min_alpha, epochs : optional
            A schedule of passes that start from the pooled words. With none of these, a model
            that pools by concentration takes no pass. Training's values are not the defaults.

        Returns
        -------
        numpy.ndarray
            A vector of length 1, or zeros if no word is known.
        """
        return Inferrer(self, alpha, min_alpha, epochs).one(doc_words)

    def infer_vectors(
        self,
        documents: Iterable[Any],
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Floats:
        """Infer many documents, on all workers.

        Parameters
        ----------
        documents : iterable, or TableCorpus
            Lists of tokens, ``TaggedDocument`` or, unless the model has only ever seen tokens,
            raw strings. Read once, so a generator will do.
        alpha, min_alpha, epochs : optional
            As for :meth:`infer_vector`.

        Returns
        -------
        numpy.ndarray
            One row a document, each equal to what :meth:`infer_vector` gives.
        """
        return Inferrer(self, alpha, min_alpha, epochs).many(documents)

    def encode(
        self, sentences: str | Iterable[str], *, convert_to_tensor: bool = False, **options: Any
    ) -> Any:
        """Return the vectors of raw texts, as a sentence-transformers model does.

        Parameters
        ----------
        sentences : str or iterable of str
            They are split with the model's ``tokenizer``. For a model that was trained on lists
            of tokens, set that attribute first.
        convert_to_tensor : bool
            Whether to return a PyTorch tensor.
        **options
            Other arguments of ``SentenceTransformer.encode``, such as ``batch_size`` and
            ``normalize_embeddings``, have no effect. Those that ask for another kind of output
            are refused.

        Returns
        -------
        numpy.ndarray
            A float32 row of length 1 for each text, or one vector for one string. A text with no
            known word gets zeros.
        """
        for name, usual in _USUAL_OUTPUT.items():
            if options.get(name, usual) != usual:
                raise ValueError(
                    f"JoSE cannot encode with {name}={options[name]!r}; leave that out"
                )
        if self.embedding.tokenizer is None and len(self.wv):
            raise ValueError(
                "this model was trained on lists of tokens, and cannot know how to split a text. "
                "Set model.tokenizer to 'text', 'words' or 'spaces', whichever splits alike."
            )
        is_one = isinstance(sentences, str)
        vectors = self.infer_vectors([sentences] if is_one else sentences)
        vectors = vectors[0] if is_one else vectors
        return (
            importlib.import_module("torch").from_numpy(vectors) if convert_to_tensor else vectors
        )

    def predict_output_word(
        self, context_words_list: Iterable[Any], topn: int | None = 10
    ) -> list[tuple[Any, float]] | None:
        """Give the likeliest words to stand among some others, such as a basket's next item.

        Parameters
        ----------
        context_words_list : list of words, or of their rows
            Unknown ones are ignored. A given word is no likelier than it is anywhere else.
        topn : int or None

        Returns
        -------
        list of (word, float), or None if no word is known
            The likeliest first. Over the whole vocabulary, the probabilities sum to 1.
        """
        if isinstance(context_words_list, str):
            raise TypeError("give a list of words, not a string; see model.tokenize")
        rows = np.array([self.wv.get_index(word, -1) for word in context_words_list], np.int64)
        rows = rows[(rows >= 0) & (rows < self.embedding.known_words())]
        if not len(rows):
            logger.warning("none of the context words is in the vocabulary")
            return None
        chances = prediction.chances(self.embedding, Settings.of(self), rows)
        best = matutils.argsort(chances, topn, reverse=True)
        return [(self.wv.index_to_key[row], float(chances[row])) for row in best]

    def add_documents(self, documents: Iterable[Any]) -> list[Hashable]:
        """Infer new documents and append them to ``dv``. No existing vector changes.

        Parameters
        ----------
        documents : iterable, or TableCorpus
            As for :meth:`infer_vectors`. Untagged ones are numbered on from the highest int tag,
            except for those that the model holds already, as in a file that has grown.
            A tagged one needs a tag that the model does not have, or nothing is added. A new
            tag on several documents gets their mean direction, weighted by length.

        Returns
        -------
        list
            The new tags.

        Notes
        -----
        Other threads may search, infer, add and save meanwhile.
        """
        return adding.add_documents(self, documents)

    def remove_documents(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents: their vectors and kept columns, and at the next save their texts.

        The others keep their tags. Words keep their counts, and all that they have learned.

        Parameters
        ----------
        tags : list, or one tag
            If one is unknown, ``KeyError`` is raised and nothing is removed.
        """
        self.dv.remove(arguments.one_or_many(tags))

    def records(self, results: Iterable[Any]) -> list[dict[str, Any]]:
        """Look up the kept columns of some documents.

        Parameters
        ----------
        results : list
            Tags, or pairs of a tag and a score, as ``dv.most_similar`` returns them.

        Returns
        -------
        list of dict
            Each has ``"tag"``, ``"score"`` if one was given, and the columns. Where a column
            has one of those two names, the other gets an underscore after it.
        """
        return self.dv.snapshot().records(arguments.one_or_many(results))
