"""The model's base class, which implements Doc2Vec's attributes and vocabulary methods.

``build_vocab`` has the same three steps as in gensim:

1. ``scan_vocab`` counts the corpus's words and tags.
2. ``prepare_vocab`` chooses the words to keep, and builds the sampling tables.
3. ``prepare_weights`` calls ``init_weights``, which creates vectors for new words and tags.
"""

from __future__ import annotations

import contextlib
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Union, cast

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.doc2vec import Doc2Vec

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats
from gensim_jose.corpus import sources
from gensim_jose.corpus.cached import CachedCorpus, copy_documents
from gensim_jose.corpus.counts import Tags, TrimRule
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.plugin.model import teacher as teaching
from gensim_jose.plugin.model import vocabulary, word_choice
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.keyed_vectors import Vectors
from gensim_jose.plugin.model.reading import read_options_of
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.weights import negative_weights
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)

Corpus = Union[Iterable[Any], EncodedCorpus, None]
CorpusFile = Union[Location, Sequence[Location], EncodedCorpus, None]


class Origin(NamedTuple):
    """The location that a model was loaded from, which is used to find its stored texts."""

    location: Location
    transport_params: TransportParams = None
    # The documents' previews by serial number, for a model from version 0.2, which stored them in
    # the model's own file.
    previews: Mapping[int, str] | None = None

    def __repr__(self) -> str:
        return f"Origin({display_name(self.location)!r})"


def is_auto(sample: object) -> bool:
    return isinstance(sample, str) and sample == "auto"


class BaseModel(Doc2Vec):
    """The part of ``JoSE`` that training, inference and storage depend on.

    The words' data is in ``embedding``, and the documents' data is in ``dv``. Attributes are saved
    under their names, except those that ``persistence`` lists as transient.
    """

    embedding: Embedding
    min_count: float
    raw_vocab: dict[Any, int]
    document_vectors: bool
    # True once the model has read a pandas Series or DataFrame whose index is not 0, 1, 2, ... Its
    # rows were tagged by position, so the index's values are not their tags.
    has_other_index = False
    _sample_is_automatic = False
    # The values of min_count and epochs, if the user did not give them.
    _defaults: Mapping[str, int] = {}
    _trim_rule: TrimRule = None
    # The fields of the corpus's ``Tags``, between scan_vocab and init_weights.
    _scanned_tags: dict[str, Any] | None = None
    # The (documents, corpus_file, source) that the constructor is training on, so that build_vocab
    # and train share one source. None at all other times.
    _resolved: tuple[object, object, Source] | None = None
    # The corpus that build_vocab encoded, cached until the next call to train.
    _cached_corpus: CachedCorpus | None = None
    # A ``KeptCorpus``, while the first training is split over several calls to train.
    kept_corpus: Any = None
    teacher: Any = None
    teacher_documents: int | None = teaching.DEFAULT_TEACHER_DOCUMENTS
    # The number of documents at the last training on all of them. None before version 0.4.
    documents_at_last_full_training: int | None = None
    # The documents that the teacher has encoded, cached so that they are encoded only once.
    teacher_sample: teaching.TeacherSample | None = None
    # An array is matched to a corpus by position, so it must not be used for a second corpus.
    used_teacher_array: Any = None
    origin: Origin | None = None  # set by load, and used to find the stored texts

    # Attributes

    @property
    def wv(self) -> Vectors:
        """The word vectors."""
        return self.embedding.wv

    @wv.setter
    def wv(self, vectors: KeyedVectors) -> None:
        if vectors is not self.embedding.wv:
            self.embedding.unfreeze_table()
        self.embedding.wv = Vectors.adopt(vectors)

    @property
    def dv(self) -> Documents:
        """The document vectors."""
        return cast("Documents", self.__dict__["dv"])

    @dv.setter
    def dv(self, vectors: KeyedVectors) -> None:
        self.__dict__["dv"] = Documents.adopt(vectors)

    @property
    def syn1neg(self) -> Floats:
        """The context vectors."""
        return self.embedding.contexts

    @syn1neg.setter
    def syn1neg(self, contexts: Floats) -> None:
        self.embedding.contexts = contexts

    @syn1neg.deleter
    def syn1neg(self) -> None:
        del self.embedding.contexts

    @property
    def space(self) -> str:
        """An identifier of the coordinate system of the document vectors.

        Vectors from :meth:`encode` and ``dv`` are comparable for as long as this identifier stays
        the same. An update keeps it, and training on all documents changes it.
        """
        if isinstance(self.dv, Documents):
            self.dv.pool_if_pending()
        return self.embedding.space_name()

    @property
    def tokenizer(self) -> str:
        """The name of the tokenizer that splits raw text."""
        return self.embedding.tokenizer or "spaces"

    @tokenizer.setter
    def tokenizer(self, name: str) -> None:
        self.embedding.tokenizer = name

    @property
    def sample(self) -> float:
        """The threshold for subsampling frequent words.

        If you set it to "auto", it is computed from the number of tokens whenever the vocabulary is
        built or updated.
        """
        return cast("float", self.__dict__["sample"])

    @sample.setter
    def sample(self, value: float | Literal["auto"]) -> None:
        self._sample_is_automatic = is_auto(value)
        if self._sample_is_automatic:
            value = vocabulary.automatic_sample(vocabulary.total_count(self.wv))
        self.__dict__["sample"] = value

    @property
    def subwords(self) -> bool:
        """Whether unseen words get vectors that are estimated from their character n-grams.

        You can set this on any trained model.
        """
        return cast("bool", self.__dict__["subwords"])

    @subwords.setter
    def subwords(self, value: bool) -> None:
        self.__dict__.update(arguments.checked(subwords=value))
        self.wv.use_subwords(self.subwords)

    def __getitem__(self, tag: Any) -> Floats:
        """Return the vector of a word or else of a document, or a matrix for a list of keys."""
        vector: Floats
        if isinstance(tag, Hashable) and tag in self.wv.key_to_index:
            vector = self.wv.get_vector(tag)
        elif isinstance(tag, (str, int, np.integer)) or (
            isinstance(tag, tuple) and self.dv.row_of(tag) >= 0
        ):
            vector = self.dv.get_vector(tag)
        else:
            vector = np.vstack([self[key] for key in tag])
        return vector

    def __str__(self) -> str:
        parts = [f'"{self.comment}"'] if self.comment else []
        parts += [f"d{self.vector_size}", f"n{self.negative}", f"w{self.window}"]
        parts += [f"m{self.margin:g}", f"mc{self.min_count}", f"s{self.sample or 0:g}"]
        parts.append(f"t{self.workers}")
        # gensim's tutorials use this string as a dict key, so models that differ only in arguments
        # without an effect must still get different strings.
        flags = {
            "dbow": not self.dm,
            "+w": self.dbow_words,
            "concat": vars(self).get("dm_concat"),
            "sum": not self.cbow_mean,
            "unshared": not self.share_negatives,
            "unrefined": not self.refine,
            "cosine": self.negative_step == "cosine",
            "frequency": self.pooling == "frequency" and self.refine,
        }
        parts += [flag for flag, applies in flags.items() if applies]
        return f"{type(self).__name__}<{','.join(parts)}>"

    def _source(
        self,
        documents: Corpus,
        corpus_file: CorpusFile,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        passes: int = 1,
    ) -> Source:
        """Wrap the corpus arguments in a ``Source``, which will be read `passes` times."""
        if self._resolved and encoding is None and transport_params is None:
            resolved_documents, resolved_file, source = self._resolved
            if documents is resolved_documents and corpus_file is resolved_file:
                return source
        if sources.has_other_index(documents):
            self.has_other_index = True
        read_options = read_options_of(self, encoding, transport_params)
        return sources.resolve(documents, corpus_file, read_options, passes)

    # Vocabulary

    def build_vocab(
        self,
        corpus_iterable: Corpus = None,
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
        """Count a corpus's words and tags, and create their initial vectors.

        If this method fails, the model is left unchanged.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        update : bool
            If True, add the new words and documents to the model, and keep its trained vectors. If
            False, discard any earlier vocabulary and training.
        keep_raw_vocab, trim_rule
            As in Doc2Vec.
        progress_per : int
            Accepted for compatibility with gensim, but has no effect.
        encoding, transport_params : optional
            How to read this `corpus_file`. The defaults are the model's attributes.
        **kwargs
            ``min_count``, ``sample`` or ``dry_run``, which are passed to :meth:`prepare_vocab`.
        """
        arguments.reject_unknown_keywords("build_vocab", kwargs, ("min_count", "sample", "dry_run"))
        with vocabulary.rollback_on_failure(self, update, kwargs.get("dry_run", False)):
            self.corpus_total_words, self.corpus_count = self.scan_vocab(
                corpus_iterable, corpus_file, progress_per, trim_rule,
                encoding=encoding, transport_params=transport_params,
            )  # fmt: skip
            self.prepare_vocab(update, keep_raw_vocab, trim_rule, **kwargs)
            if not kwargs.get("dry_run"):
                self.prepare_weights(update)
                self.teacher_sample = None
                self.teacher = teaching.checked(self.teacher)
                if self.teacher is not None and not update:
                    source = self._source(corpus_iterable, corpus_file, encoding, transport_params)
                    self.teacher_sample = teaching.read_sample(self, source, self.corpus_count)

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[str, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule = None,
        update: bool = False,
    ) -> None:
        """Build the vocabulary from word counts.

        The first call to :meth:`train` then adds the tags of its corpus. If this method fails, the
        model is left unchanged.

        Parameters
        ----------
        word_freq : dict
            The count of each word.
        keep_raw_vocab, trim_rule
            As in Doc2Vec.
        corpus_count : int, optional
            The number of documents in the corpus.
        update : bool
            Whether to add the words to the existing vocabulary.
        """
        with vocabulary.rollback_on_failure(self, update):
            super().build_vocab_from_freq(
                word_freq, keep_raw_vocab, corpus_count, trim_rule, update
            )

    def scan_vocab(
        self,
        corpus_iterable: Corpus = None,
        corpus_file: CorpusFile = None,
        progress_per: int = 100_000,
        trim_rule: TrimRule = None,
        *,
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> tuple[int, int]:
        """Count a corpus's words into ``raw_vocab``, as the first step of :meth:`build_vocab`.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        progress_per : int
            Accepted for compatibility with gensim, but has no effect.
        trim_rule : callable, optional
            As in Doc2Vec.
        encoding, transport_params : optional
            How to read this `corpus_file`. The defaults are the model's attributes.

        Returns
        -------
        tuple of int
            The number of tokens and the number of documents.
        """
        source = self._source(corpus_iterable, corpus_file, encoding, transport_params)
        self._cached_corpus = None
        if self.shuffle and not self.max_vocab_size and (copies := copy_documents(corpus_iterable)):
            self._cached_corpus = CachedCorpus(cast("EncodedCorpus", source.encoded()), copies)
            source = EncodedSource(self._cached_corpus.corpus, self.document_vectors)
        counts = source.corpus_counts(self.max_vocab_size, trim_rule or self._trim_rule)
        self.raw_vocab, self._scanned_tags = counts.raw_vocab(), vars(counts.tags)
        if counts.tokenizer and not len(self.wv):
            self.tokenizer = counts.tokenizer
        logger.info(
            "collected %i word types and %i unique tags from a corpus of %i examples and %i words",
            len(counts.words), len(counts.tags), counts.documents, counts.tokens,
        )  # fmt: skip
        return counts.tokens, counts.documents

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule = None,
        min_count: int | None = None,
        sample: float | Literal["auto"] | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Choose the words to keep from ``raw_vocab``, as the second step of :meth:`build_vocab`.

        Parameters
        ----------
        update : bool
            Whether to add the words to the existing vocabulary.
        keep_raw_vocab, trim_rule
            As in Doc2Vec.
        min_count, sample : optional
            As for :class:`JoSE`. The defaults are the model's attributes.
        dry_run : bool
            Whether to compute the report without changing the model.

        Returns
        -------
        dict
            gensim's report, with the keys ``drop_unique``, ``retain_total``, ``downsample_unique``,
            ``downsample_total`` and ``num_retained_words``.
        """
        if self._scanned_tags is not None and not (update or dry_run):
            self._adapt_defaults_to_corpus()
        is_automatic = self._sample_is_automatic if sample is None else is_auto(sample)
        if is_automatic:
            earlier_tokens = vocabulary.total_count(self.wv) if update else 0
            sample = vocabulary.automatic_sample(earlier_tokens + sum(self.raw_vocab.values()))
        options = arguments.checked(
            min_count=self.min_count if min_count is None else min_count,
            sample=self.sample if sample is None else sample,
            trim_rule=trim_rule or self._trim_rule,
        )
        with contextlib.ExitStack() as stack:
            # gensim sorts the words even in a dry run, which would misalign them with their context
            # vectors.
            if dry_run:
                stack.enter_context(vocabulary.rollback_on_failure(self, update, dry_run))
                self.sorted_vocab = 0
            else:
                vocabulary.prepare_for_words(self, self._scanned_tags, update)
            if update:
                self.raw_vocab = vocabulary.add_rare_word_counts(self, self._scanned_tags)
            counts = self.raw_vocab
            if not update:  # gensim would treat min_count=0 as "not given"
                self.min_count = options["min_count"]
            if sample is not None and not dry_run:
                self.sample = options["sample"]
            can_use_fast_path = not (
                update or dry_run or options["trim_rule"] or self.max_final_vocab
            )
            report = self._select_frequent_words(keep_raw_vocab) if can_use_fast_path else None
            if report is None:
                report = super().prepare_vocab(update, keep_raw_vocab, dry_run=dry_run, **options)
                self.embedding.rare_words = self.embedding.rare_words.updated(
                    counts, self.wv.key_to_index
                )
            if is_automatic:  # assigning a number to self.sample has cleared this flag
                self._sample_is_automatic = True
        if not report["num_retained_words"] and report["drop_unique"] and not (update or dry_run):
            logger.warning("min_count=%s leaves no words; lower it", self.effective_min_count)
        return report

    def _adapt_defaults_to_corpus(self) -> None:
        """Adapt the default min_count and epochs to the corpus's size, unless the user set them.

        This applies only to raw text. Tokenized corpora come from programs written for gensim,
        which expect defaults that do not depend on the corpus.
        """
        is_raw = self.tokenizer != "spaces"
        adapted = vocabulary.default_settings(sum(self.raw_vocab.values()) if is_raw else np.inf)
        self._defaults = {
            name: adapted[name]
            for name, default in self._defaults.items()
            if getattr(self, name) == default
        }
        self.__dict__.update(self._defaults)

    def _select_frequent_words(self, keep_raw_vocab: bool) -> dict[str, int] | None:
        """Run the fast path of ``prepare_vocab``. Return its report, or None if it cannot run."""
        report = word_choice.select_frequent_words(
            self.embedding,
            self.raw_vocab,
            self.min_count,
            self.sample or 0,
            bool(self.sorted_vocab),
        )
        if report:
            self.effective_min_count = self.min_count
            self.add_lifecycle_event("prepare_vocab", msg=f"min_count={self.min_count}: {report}")
            if not keep_raw_vocab:
                self.raw_vocab = defaultdict(int)
            self.make_cum_table()
        return report

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        """Build the tables for subsampling and negative sampling from the word counts.

        Parameters
        ----------
        domain : int
            The last value of gensim's cumulative table ``cum_table``.
        """
        if not len(self.wv):
            return
        settings = Settings.of(self)
        self.wv.expandos["sample_int"] = self.embedding.rebuild_lookup_tables(settings).keep.copy()
        cumulative = np.cumsum(negative_weights(self.embedding.word_counts(), settings.ns_exponent))
        self.cum_table = np.round(cumulative / cumulative[-1] * domain).astype(np.uint32)

    def init_weights(self) -> None:
        """Create an initial vector of length 1 for every word and tag that has no vector yet.

        The vectors are random, except for words that are in `pretrained`.
        """
        tag_count = len((self._scanned_tags or {}).get("doc_counts", ()))
        vocabulary.add_word_vectors(self, tag_count)
        if self._scanned_tags:
            vocabulary.add_documents(self, Tags(**self._scanned_tags))
        self._scanned_tags = None

    update_weights = init_weights

    def reset_from(self, other_model: Doc2Vec) -> None:
        """Copy another model's words and tags, and give all of them new initial vectors.

        Parameters
        ----------
        other_model : JoSE, Doc2Vec or Word2Vec
            The model to copy from. It is not changed.
        """
        with vocabulary.rollback_on_failure(self, update=True):
            self.corpus_count = other_model.corpus_count
            self.corpus_total_words = other_model.corpus_total_words
            vocabulary.copy_keys(self, other_model)
            self._scanned_tags = None
            if self._sample_is_automatic:
                tokens = self.corpus_total_words or vocabulary.total_count(self.wv)
                self.__dict__["sample"] = vocabulary.automatic_sample(tokens)
            self.make_cum_table()
            self.init_weights()
