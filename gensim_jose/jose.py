"""The JoSE class: its parameters, and thin overrides of Doc2Vec."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, Literal, TypeVar, Union, cast

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.doc2vec import Doc2Vec
from gensim.utils import PICKLE_PROTOCOL

from gensim_jose import persistence
from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats
from gensim_jose.corpus import sources
from gensim_jose.corpus.census import Tags, TrimRule
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.readers import Reading
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.inference import Inferrer
from gensim_jose.jose_inner import instruction_set
from gensim_jose.model import columns, tagging, vocabulary, word_choice
from gensim_jose.model.documents import mark_labels_by_counts
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.history import History
from gensim_jose.model.keyed_vectors import Vectors, without_secrets
from gensim_jose.model.settings import Settings, TrainingSettings
from gensim_jose.model.weights import negative_weights
from gensim_jose.storage import exports
from gensim_jose.storage.locations import Location, TransportParams
from gensim_jose.storage.pretrained import read as read_pretrained
from gensim_jose.training.cpu import CpuBackend, Job, Threading
from gensim_jose.training.feed import open_feed
from gensim_jose.training.run import Run, measure_corpus
from gensim_jose.training.schedule import Schedule, plan, refuse_decay_by_hand

logger = logging.getLogger(__name__)

Model = TypeVar("Model", bound="JoSE")
Documents = Union[Iterable[Any], EncodedCorpus, None]
CorpusFile = Union[Location, Sequence[Location], EncodedCorpus, None]

_NEGATIVE = 4
_PAPER = {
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
# What a model of format 1 does not store. It keeps the rules that it was trained by.
FORMAT_1 = {"pooling": "frequency", "_block_step": False, "_sample_is_automatic": False}
# Nor these, which change nothing for it.
_ADDED_SINCE = {
    "subwords": False,
    "document_vectors": True,
    "_knows_tokenizer": False,
    "_spans": (),
    "_used_positions": 0,
}
# Never stored: derived, or belonging to this process and machine. Loading sets these values.
_TRANSIENT = {
    "transport_params": None,
    "temp_dir": None,
    "stop_training": False,
    "cum_table": None,
    "random": None,
    "_tables": None,
    "_trim_rule": None,
    "_resolved": None,
    "_trainers": (),
    "hashfxn": hash,
}


def _is_auto(sample: object) -> bool:
    return isinstance(sample, str) and sample == "auto"


class JoSE(Doc2Vec):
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
    window : int
        The greatest distance between a word and its context. With 0, words are trained
        against documents alone.
    epochs : int
        Passes over the corpus.
    alpha, min_alpha : float
        The learning rate falls linearly from one to the other.
    negative : int
        Negative words for each positive one. When shared, twice as many are drawn, rounded
        up to a multiple of 4, and each weighs less.
    sample : float or "auto"
        As in Doc2Vec. By default 500 / the corpus's tokens, within 1e-4 and 1e-2; the
        attribute then holds that number.
    workers : int, optional
        Threads; by default, or with -1, every usable core. With 1, a seed repeats exactly.
    min_count, max_vocab_size, max_final_vocab, trim_rule, sorted_vocab, \
ns_exponent, shrink_windows, seed, batch_words, callbacks, comment, dv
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
        Whether to go beyond the paper in the start, the step sizes and the last pass, which
        blends each document with its pooled words.
    pooling : {"concentration", "frequency"}
        What weighs a word in a document: how alike the documents that hold it are, which
        ``wv.get_vecattr(word, "concentration")`` gives after training, or how rare it is.
    subwords : bool
        Whether ``wv`` and inference guess an unseen word's vector from its spelling. Rare words
        are then blended with their own guesses.
    document_vectors : bool
        If False, only words are learned, and ``dv`` takes no memory. Inference still works.
    shuffle : bool
        Whether to encode the corpus once and reorder it each epoch. If not, it is taken in
        order, and `documents` are read again each epoch.
    pretrained : KeyedVectors, str or os.PathLike, optional
        Word vectors, or a word2vec-format file, to start the first vocabulary from.
    progress : bool, optional
        Whether to show a progress bar; by default, on a terminal or in a notebook.
    tokenizer : {"spaces", "words", "words+chars"}, optional
        How to split text: as ``str.split`` does; into lower-case words in any script, with
        pairs of characters for Chinese and Japanese; or with their single characters too. By
        default the first for `corpus_file` and the last for strings and tables. The attribute
        then says which, and :meth:`tokenize` follows it.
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
    epoch_losses : list of float
        The mean hinge loss of every epoch trained so far.
    stop_training : bool
        A callback sets this to end training after the current epoch.
    """

    min_count: float
    raw_vocab: dict[Any, int]
    pooling: str
    document_vectors: bool
    # While the constructor runs: what it passes to build_vocab and train, and the source of that.
    _resolved: tuple[object, object, Source] | None

    def __init__(
        self,
        documents: Documents = None,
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
        window: int = 7,
        epochs: int = 10,
        shrink_windows: bool = True,
        *,
        sentences: Documents = None,
        sg: int | None = None,
        null_word: int = 0,
        alpha: float = 0.04,
        min_alpha: float = 0.0001,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        max_final_vocab: int | None = None,
        sample: float | Literal["auto"] = "auto",
        seed: int = 1,
        workers: int | None = None,
        hs: int = 0,
        negative: int = _NEGATIVE,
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
        progress: bool | None = None,
        tokenizer: Literal["spaces", "words", "words+chars"] | None = None,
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
        inherited = arguments.checked(
            vector_size=vector_size, window=window, epochs=epochs, shrink_windows=shrink_windows,
            alpha=alpha, min_alpha=min_alpha, min_count=min_count, max_vocab_size=max_vocab_size,
            max_final_vocab=max_final_vocab, seed=seed, workers=workers,
            negative=_NEGATIVE if hs and negative == 0 else negative, ns_exponent=ns_exponent,
            batch_words=batch_words, sample=0 if _is_auto(sample) else sample,
        )  # fmt: skip
        own = arguments.checked(
            margin=margin, share_negatives=share_negatives, negative_step=negative_step,
            refine=refine, shuffle=shuffle, progress=progress, encoding=encoding,
            transport_params=transport_params, temp_dir=temp_dir, pooling=pooling, _block_step=True,
            subwords=subwords, document_vectors=document_vectors,
        )  # fmt: skip
        arguments.checked(callbacks=callbacks, trim_rule=trim_rule)
        Reading.checked(tokenizer)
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

        self.__dict__.update(_TRANSIENT | _ADDED_SINCE | own)
        self.tokenizer: str = tokenizer or "spaces"
        self._knows_tokenizer = tokenizer is not None
        self.epoch_losses: list[float] = []
        self._trim_rule = trim_rule
        self._pretrained = without_secrets(pretrained)
        self._centre = np.zeros(inherited["vector_size"], np.float32)
        self._previews: dict[Any, str] = {}
        self._mean_length = 0.0
        self._scanned_tags: dict[str, Any] | None = None
        self._unfinished: dict[str, Any] | None = None
        has_corpus = documents is not None or corpus_file is not None
        # Given a corpus, Doc2Vec would train before this constructor has finished.
        super().__init__(
            dm=dm, dbow_words=dbow_words, dm_tag_count=dm_tag_count, dv_mapfile=dv_mapfile,
            callbacks=() if has_corpus else callbacks, hashfxn=hashfxn,
            cbow_mean=cbow_mean if dm_mean is None else dm_mean, sorted_vocab=sorted_vocab,
            compute_loss=compute_loss, **inherited,
        )  # fmt: skip
        if _is_auto(sample):
            self.sample = sample
        self.comment, self.dm_concat = comment, int(dm_concat)
        self.wv: Vectors = Vectors.adopt(self.wv)
        self.dv: Vectors = Vectors.adopt(self.dv if dv is None else dv)
        self.dv.__dict__.setdefault("vectors_lockf", np.ones(1, np.float32))
        if has_corpus:
            self._build_and_train(documents, corpus_file, callbacks)

    def _build_and_train(
        self, documents: Documents, corpus_file: CorpusFile, callbacks: Sequence[CallbackAny2Vec]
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

    @property
    def sample(self) -> float:
        """The subsampling threshold. Set to "auto", it follows each vocabulary's size."""
        return cast("float", self.__dict__["sample"])

    @sample.setter
    def sample(self, value: float | Literal["auto"]) -> None:
        self._sample_is_automatic = _is_auto(value)
        if self._sample_is_automatic:
            value = vocabulary.automatic_sample(vocabulary.total_count(self._embedding))
        self.__dict__["sample"] = value

    @property
    def subwords(self) -> bool:
        """Whether unseen words are guessed. It may be set on any trained model."""
        return cast("bool", self.__dict__["subwords"])

    @subwords.setter
    def subwords(self, value: bool) -> None:
        self.__dict__.update(arguments.checked(subwords=value))
        self.wv.use_subwords(self.subwords)

    # What the layers below see of a model

    @property
    def _embedding(self) -> Embedding:
        return Embedding(self.__dict__)

    @property
    def _history(self) -> History:
        return History(self.__dict__)

    def _settings(self) -> Settings:
        tables = self.__dict__["_tables"]
        if tables and tables.settings.are_those_of(self.__dict__):
            return cast("Settings", tables.settings)
        return Settings.read(self.__dict__)

    def _reading(
        self, encoding: str | None = None, transport_params: TransportParams = None
    ) -> Reading:
        if transport_params is None:
            transport_params = self.transport_params
        is_chosen = self._knows_tokenizer or self.tokenizer != "spaces"
        reading = Reading.checked(
            self.tokenizer if is_chosen else None,
            encoding=encoding or self.encoding,
            transport_params=transport_params,
            temp_dir=self.temp_dir,
            workers=self.workers,
        )
        if len(self.wv) and not is_chosen:  # its words came as tokens, split who knows how
            reading = replace(reading, raw_tokenizer=None)
        return replace(reading, keeps_tags=self.document_vectors)

    def _source(
        self,
        documents: Documents,
        corpus_file: CorpusFile,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        passes: int = 1,
    ) -> Source:
        if self._resolved and encoding is None and transport_params is None:
            its_documents, its_file, source = self._resolved
            if documents is its_documents and corpus_file is its_file:
                return source
        reading = self._reading(encoding, transport_params)
        return sources.resolve(documents, corpus_file, reading, passes)

    @classmethod
    def paper(
        cls: type[Model], documents: Documents = None, corpus_file: CorpusFile = None, **kwargs: Any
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

    def __str__(self) -> str:
        parts = [f'"{self.comment}"'] if self.comment else []
        parts += [f"d{self.vector_size}", f"n{self.negative}", f"w{self.window}"]
        parts += [f"m{self.margin:g}", f"mc{self.min_count}", f"s{self.sample or 0:g}"]
        parts.append(f"t{self.workers}")
        # Tutorials key their models by this text, so the idle arguments must show too.
        marks = {
            "dbow": not self.dm,
            "+w": self.dbow_words,
            "concat": vars(self).get("dm_concat"),
            "sum": not self.cbow_mean,
            "unshared": not self.share_negatives,
            "unrefined": not self.refine,
            "cosine": self.negative_step == "cosine",
            "frequency": self.pooling == "frequency" and self.refine and self._block_step,
        }
        parts += [mark for mark, applies in marks.items() if applies]
        return f"{type(self).__name__}<{','.join(parts)}>"

    def __getitem__(self, tag: Any) -> Floats:
        """Return a word's vector or else a document's, or a row for each of several."""
        vector: Floats
        if isinstance(tag, Hashable) and tag in self.wv.key_to_index:
            vector = self.wv.get_vector(tag)
        elif isinstance(tag, (str, int, np.integer)) or (
            isinstance(tag, tuple) and self.dv.row_of(tag) >= 0
        ):
            vector = self.dv.get_vector(tag)
        else:
            vector = np.vstack([self[each] for each in tag])
        return vector

    # Vocabulary

    def build_vocab(
        self,
        corpus_iterable: Documents = None,
        corpus_file: CorpusFile = None,
        update: bool = False,
        progress_per: int = 10_000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule = None,
        *,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        **kwargs: Any,
    ) -> None:
        """Count a corpus, and give its words and tags their starting vectors.

        If it fails, the model is as it was.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        update : bool
            Whether to append new words and tags, and keep all that is trained.
        progress_per, keep_raw_vocab, trim_rule
            As in Doc2Vec.
        encoding, transport_params : optional
            For this `corpus_file`, in place of the model's.
        **kwargs
            ``min_count``, ``sample`` or ``dry_run``, for ``prepare_vocab``.
        """
        arguments.refuse_unknown("build_vocab", kwargs, ("min_count", "sample", "dry_run"))
        tags_before = len(self.dv)
        with self._embedding.all_or_nothing(update, kwargs.get("dry_run", False)):
            self.corpus_total_words, self.corpus_count = self.scan_vocab(
                corpus_iterable, corpus_file, progress_per, trim_rule,
                encoding=encoding, transport_params=transport_params,
            )  # fmt: skip
            self.prepare_vocab(update, keep_raw_vocab, trim_rule, **kwargs)
            if not kwargs.get("dry_run"):
                self.prepare_weights(update)
        if update and corpus_file is not None and tags_before:
            logger.warning(
                "a corpus_file's lines are tagged from 0, so its first lines stand for the "
                "documents that the model has. To append, list the earlier files first."
            )

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[str, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule = None,
        update: bool = False,
    ) -> None:
        """Build the vocabulary from word counts, as in Doc2Vec. ``train`` then adds the tags."""
        with self._embedding.all_or_nothing(update):
            super().build_vocab_from_freq(
                word_freq, keep_raw_vocab, corpus_count, trim_rule, update
            )

    def scan_vocab(
        self,
        corpus_iterable: Documents = None,
        corpus_file: CorpusFile = None,
        progress_per: int = 100_000,
        trim_rule: TrimRule = None,
        *,
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> tuple[int, int]:
        """Count words into ``raw_vocab``. Returns the numbers of tokens and of documents."""
        source = self._source(corpus_iterable, corpus_file, encoding, transport_params)
        census = source.census(self.max_vocab_size, trim_rule or self._trim_rule)
        self.raw_vocab, self._scanned_tags = census.raw_vocab(), vars(census.tags)
        if census.tokenizer and not len(self.wv):
            self.tokenizer, self._knows_tokenizer = census.tokenizer, True
        logger.info(
            "collected %i word types and %i unique tags from a corpus of %i examples and %i words",
            len(census.words), len(census.tags), census.documents, census.tokens,
        )  # fmt: skip
        return census.tokens, census.documents

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule = None,
        min_count: int | None = None,
        sample: float | Literal["auto"] | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Choose the words to keep, as in Doc2Vec, and report on the choice."""
        is_automatic = self._sample_is_automatic if sample is None else _is_auto(sample)
        if is_automatic:
            earlier_tokens = vocabulary.total_count(self._embedding) if update else 0
            sample = vocabulary.automatic_sample(earlier_tokens + sum(self.raw_vocab.values()))
        chosen = arguments.checked(
            min_count=self.min_count if min_count is None else min_count,
            sample=self.sample if sample is None else sample,
            trim_rule=trim_rule or self._trim_rule,
        )
        with contextlib.ExitStack() as stack:
            if dry_run:  # gensim would still sort the words, away from their context rows
                stack.enter_context(self._embedding.all_or_nothing(update, dry_run))
                self.sorted_vocab = 0
            else:
                vocabulary.make_room(self._embedding, self._history, update)
            if not update:  # gensim would take a 0 for "not given"
                self.min_count = chosen["min_count"]
            if sample is not None and not dry_run:
                self.sample = chosen["sample"]
            is_plain = not (update or dry_run or chosen["trim_rule"] or self.max_final_vocab)
            report = self._keep_common_words(keep_raw_vocab) if is_plain else None
            if report is None:
                report = super().prepare_vocab(update, keep_raw_vocab, dry_run=dry_run, **chosen)
            if is_automatic:  # gensim has set the attribute too
                self._sample_is_automatic = True
        if not report["num_retained_words"] and report["drop_unique"] and not (update or dry_run):
            logger.warning("min_count=%s leaves no words; lower it", self.effective_min_count)
        return report

    def _keep_common_words(self, keep_raw_vocab: bool) -> dict[str, int] | None:
        report = word_choice.keep_common_words(
            self.wv, self.raw_vocab, self.min_count, self.sample or 0, bool(self.sorted_vocab)
        )
        if report:
            self.effective_min_count = self.min_count
            self.add_lifecycle_event("prepare_vocab", msg=f"min_count={self.min_count}: {report}")
            if not keep_raw_vocab:
                self.raw_vocab = defaultdict(int)
            self.make_cum_table()
        return report

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        """Derive the sampling tables from the words' total counts."""
        if not len(self.wv):
            return
        settings = self._settings()
        self.wv.expandos["sample_int"] = self._embedding.remake_tables(settings).keep.copy()
        mass = np.cumsum(negative_weights(self._embedding.word_counts(), settings.ns_exponent))
        self.cum_table = np.round(mass / mass[-1] * domain).astype(np.uint32)

    def init_weights(self) -> None:
        """Give every word and tag that has no vector a random one of length 1."""
        if self._scanned_tags:
            tagging.add_tags(self._embedding, Tags(**self._scanned_tags))
        vocabulary.add_missing_rows(self._embedding, self._settings())
        self._scanned_tags = None
        if len(self.wv):
            self._pretrained = None

    update_weights = init_weights

    def reset_from(self, other_model: Doc2Vec) -> None:
        """Take a copy of another model's words and tags, and start every vector afresh."""
        with self._embedding.all_or_nothing(update=True):
            self.corpus_count = other_model.corpus_count
            self.corpus_total_words = other_model.corpus_total_words
            vocabulary.copy_keys(self._embedding, self._history, other_model.wv, other_model.dv)
            self._spans = getattr(other_model, "_spans", ())
            if self._sample_is_automatic:
                tokens = self.corpus_total_words or vocabulary.total_count(self._embedding)
                self.__dict__["sample"] = vocabulary.automatic_sample(tokens)
            self.make_cum_table()
            self.init_weights()

    # Training

    def train(
        self,
        corpus_iterable: Documents = None,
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
        refuse_decay_by_hand(self.alpha if start_alpha is None else start_alpha, self.train_count)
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
        with self._embedding.in_training():
            return self._run(source, Schedule(**wanted), afresh, threads, callbacks)

    def _run(
        self,
        source: Source,
        wanted: Schedule,
        afresh: bool,
        threads: Threading,
        callbacks: Sequence[CallbackAny2Vec],
    ) -> tuple[int, int]:
        embedding, history = self._embedding, self._history
        read_settings = functools.partial(TrainingSettings.settle, self.__dict__)
        settings = read_settings()
        vocabulary.require_words(embedding, history)
        embedding.prepare_for_training(settings)
        listeners = [functools.partial(self._notify, callback) for callback in callbacks]
        with open_feed(source, embedding, settings.shuffle) as feed:
            measure_corpus(feed, wanted, embedding, settings)
            backend = CpuBackend(embedding, feed, threads)
            run = Run(embedding, history, backend, read_settings, listeners)
            self.add_lifecycle_event("train", msg=f"training {self} on {len(self.wv)} words")
            started = time.perf_counter()
            run.train(*plan(history, wanted, afresh))
            self._log_train_end(run.read, run.kept, time.perf_counter() - started + 1e-9, run.jobs)
            self.train_count += 1
            run.notify("on_train_end")
        return run.kept, run.read

    def _notify(self, callback: CallbackAny2Vec, event: str) -> None:
        getattr(callback, event)(self)

    def _do_train_job(self, job: Job, alpha: float, inits: None) -> tuple[int, int]:
        return job.run()

    def _get_thread_working_mem(self) -> None:
        """The kernel has its own."""

    # Inference

    def tokenize(self, text: str) -> list[str]:
        """Split a text with the model's ``tokenizer``, as its training texts were split."""
        return tokenizer_named(self.tokenizer)(text)

    def _inferrer(
        self, alpha: float | None, min_alpha: float | None, epochs: int | None
    ) -> Inferrer:
        return Inferrer(self._embedding, self._settings(), alpha, min_alpha, epochs)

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
        return self._inferrer(alpha, min_alpha, epochs).one(doc_words)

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
        return self._inferrer(alpha, min_alpha, epochs).many(documents, self._reading())

    def add_documents(self, documents: Iterable[Any]) -> list[Hashable]:
        """Infer new documents and append them to ``dv``. No existing vector changes.

        Parameters
        ----------
        documents : iterable, or TableCorpus
            As for :meth:`infer_vectors`. Untagged ones are numbered on from the highest int tag.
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
        return self._inferrer(None, None, None).add(documents, self._reading())

    def remove_documents(self, tags: Iterable[Hashable] | str | int) -> None:
        """Remove documents: their vectors, previews and kept columns.

        The others keep their tags. Words keep their counts, and all that they have learned.

        Parameters
        ----------
        tags : list, or one tag
            If one is unknown, ``KeyError`` is raised and nothing is removed.
        """
        tagging.remove_tags(self._embedding, arguments.one_or_many(tags))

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
        return columns.records(self.dv, arguments.one_or_many(results))

    # Storage

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        state = {name: value for name, value in dict(vars(self)).items() if name not in _TRANSIENT}
        return persistence.new_model, (type(self), persistence.FORMAT_VERSION), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_TRANSIENT | FORMAT_1 | _ADDED_SINCE | state)
        self.random = np.random.RandomState(self.seed)
        self.wv, self.dv = Vectors.adopt(self.wv), Vectors.adopt(self.dv)
        self.wv.use_subwords(self.subwords)
        self._pretrained = without_secrets(self._pretrained)
        # A model that its owner has damaged must still open; using it names the damage.
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            self.wv.note_int_words(self.wv.index_to_key)
            if self.corpus_count and not self._history.was_updated():
                mark_labels_by_counts(self.dv, self.corpus_count)
        with contextlib.suppress(ValueError, TypeError):
            self.make_cum_table()

    def _load_specials(self, fname: str, mmap: Any, *args: Any) -> None:
        super()._load_specials(fname, mmap, *args)
        persistence.attach_side_files(self, fname, mmap)

    def save(
        self,
        fname_or_handle: Location | IO[bytes],
        separately: Collection[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Collection[str] = frozenset(),
        pickle_protocol: int = PICKLE_PROTOCOL,
        *,
        transport_params: TransportParams = None,
    ) -> None:
        """Save the model. An existing one is replaced whole or not at all.

        Parameters
        ----------
        fname_or_handle : str, os.PathLike or binary file
            A path or a smart_open URL. A suffix such as ``.gz`` compresses.
        separately, sep_limit, ignore, pickle_protocol
            As in Doc2Vec. Only an uncompressed local path gets side files.
        transport_params : dict, optional
            Passed to smart_open.
        """
        persistence.save(
            self, fname_or_handle, separately, sep_limit, ignore, pickle_protocol,
            transport_params, self.temp_dir,
        )  # fmt: skip

    @classmethod
    def load(
        cls: type[Model],
        fname: Location,
        mmap: Literal["r", "r+", "c"] | None = None,
        *,
        transport_params: TransportParams = None,
    ) -> Model:
        """Load a saved model. It is a pickle, which can run code: trust its source.

        Parameters
        ----------
        fname : str or os.PathLike
            A path or a smart_open URL.
        mmap : {"r", "r+", "c"}, optional
            Map local side files instead of reading them. Training copies read-only ones.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        JoSE
        """
        return cast("Model", persistence.load(JoSE, fname, mmap, transport_params))

    def save_word2vec_format(
        self,
        fname: Location,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: Location | None = None,
        binary: bool = False,
    ) -> None:
        """Export words, documents or both, as in Doc2Vec. A key with a space is refused."""
        parts = []
        if word_vec:
            parts.append(exports.Part(copy.copy(self.wv), "", "count"))
        if doctag_vec:
            parts.append(exports.Part(copy.copy(self.dv), prefix, "doc_count"))
        if not parts:
            raise ValueError("nothing to write: set word_vec or doctag_vec")
        exports.write_word2vec(
            fname, parts, sum(len(part.vectors) for part in parts), binary, fvocab
        )
