"""Doc2Vec's attributes and vocabulary steps, over an ``Embedding`` and its ``Documents``."""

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
from gensim_jose.corpus.cached import Remembered, copies_of
from gensim_jose.corpus.counts import Tags, TrimRule
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.sources import EncodedSource, Source
from gensim_jose.plugin.model import teacher as teaching
from gensim_jose.plugin.model import vocabulary, word_choice
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import Embedding
from gensim_jose.plugin.model.keyed_vectors import Vectors
from gensim_jose.plugin.model.reading import reading_of
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.weights import negative_weights
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)

Corpus = Union[Iterable[Any], EncodedCorpus, None]
CorpusFile = Union[Location, Sequence[Location], EncodedCorpus, None]


class Origin(NamedTuple):
    location: Location
    transport_params: TransportParams = None
    # By serial number. Version 0.2 kept them in the model's own file.
    previews: Mapping[int, str] | None = None

    def __repr__(self) -> str:
        return f"Origin({display_name(self.location)!r})"


def is_auto(sample: object) -> bool:
    return isinstance(sample, str) and sample == "auto"


class BaseModel(Doc2Vec):
    """What training, inference and storage need of a ``JoSE``."""

    embedding: Embedding
    min_count: float
    raw_vocab: dict[Any, int]
    document_vectors: bool
    has_other_index = False  # it has tagged by position a Series or frame whose index is not that
    _sample_is_automatic = False
    _defaults: Mapping[str, int] = {}  # the settings that were not given, with their values
    _trim_rule: TrimRule = None
    _scanned_tags: dict[str, Any] | None = None  # the fields of a ``Tags``
    # While the constructor runs: what it passes to build_vocab and train, and the source of that.
    _resolved: tuple[object, object, Source] | None = None
    _remembered: Remembered | None = None  # from build_vocab until the next train
    kept_corpus: Any = None  # a ``KeptCorpus``, while the first training comes in parts
    teacher: Any = None
    teacher_documents: int | None = teaching.USUAL_DOCUMENTS
    teacher_sample: teaching.TeacherSample | None = None  # kept, so the teacher reads only once
    origin: Origin | None = None  # where it was loaded from, and so where its texts are

    # Attributes

    @property
    def wv(self) -> Vectors:
        """The word vectors."""
        return self.embedding.wv

    @wv.setter
    def wv(self, vectors: KeyedVectors) -> None:
        if vectors is not self.embedding.wv:
            self.embedding.remake_table()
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
        """The name of the space that documents lie in.

        Vectors from :meth:`encode` and ``dv`` can be compared for as long as it stays the same.
        Updates keep it, and a training on all documents changes it.
        """
        if isinstance(self.dv, Documents):
            self.dv.finish_if_pending()
        return self.embedding.space_name()

    @property
    def tokenizer(self) -> str:
        """The name of what splits raw text."""
        return self.embedding.tokenizer or "spaces"

    @tokenizer.setter
    def tokenizer(self, name: str) -> None:
        self.embedding.tokenizer = name

    @property
    def sample(self) -> float:
        """The subsampling threshold. Set to "auto", it follows each vocabulary's size."""
        return cast("float", self.__dict__["sample"])

    @sample.setter
    def sample(self, value: float | Literal["auto"]) -> None:
        self._sample_is_automatic = is_auto(value)
        if self._sample_is_automatic:
            value = vocabulary.automatic_sample(vocabulary.total_count(self.wv))
        self.__dict__["sample"] = value

    @property
    def subwords(self) -> bool:
        """Whether unseen words are guessed. It may be set on any trained model."""
        return cast("bool", self.__dict__["subwords"])

    @subwords.setter
    def subwords(self, value: bool) -> None:
        self.__dict__.update(arguments.checked(subwords=value))
        self.wv.use_subwords(self.subwords)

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
            "frequency": self.pooling == "frequency" and self.refine,
        }
        parts += [mark for mark, applies in marks.items() if applies]
        return f"{type(self).__name__}<{','.join(parts)}>"

    def _source(
        self,
        documents: Corpus,
        corpus_file: CorpusFile,
        encoding: str | None = None,
        transport_params: TransportParams = None,
        passes: int = 1,
    ) -> Source:
        if self._resolved and encoding is None and transport_params is None:
            its_documents, its_file, source = self._resolved
            if documents is its_documents and corpus_file is its_file:
                return source
        if sources.has_other_index(documents):
            self.has_other_index = True
        reading = reading_of(self, encoding, transport_params)
        return sources.resolve(documents, corpus_file, reading, passes)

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
        """Count a corpus, and give its words and tags their starting vectors.

        If it fails, the model is as it was.

        Parameters
        ----------
        corpus_iterable, corpus_file : optional
            The corpus, as for :class:`JoSE`.
        update : bool
            Whether to append new words and documents, and keep all that is trained.
        progress_per, keep_raw_vocab, trim_rule
            As in Doc2Vec.
        encoding, transport_params : optional
            For this `corpus_file`, in place of the model's.
        **kwargs
            ``min_count``, ``sample`` or ``dry_run``, for ``prepare_vocab``.
        """
        arguments.refuse_unknown("build_vocab", kwargs, ("min_count", "sample", "dry_run"))
        with vocabulary.all_or_nothing(self, update, kwargs.get("dry_run", False)):
            self.corpus_total_words, self.corpus_count = self.scan_vocab(
                corpus_iterable, corpus_file, progress_per, trim_rule,
                encoding=encoding, transport_params=transport_params,
            )  # fmt: skip
            self.prepare_vocab(update, keep_raw_vocab, trim_rule, **kwargs)
            if not kwargs.get("dry_run"):
                self.prepare_weights(update)
                self.teacher_sample = None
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
        """Build the vocabulary from word counts, as in Doc2Vec. ``train`` then adds the tags."""
        with vocabulary.all_or_nothing(self, update):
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
        """Count words into ``raw_vocab``. Returns the numbers of tokens and of documents."""
        source = self._source(corpus_iterable, corpus_file, encoding, transport_params)
        self._remembered = None
        if self.shuffle and not self.max_vocab_size and (copies := copies_of(corpus_iterable)):
            self._remembered = Remembered(cast("EncodedCorpus", source.encoded()), copies)
            source = EncodedSource(self._remembered.corpus, self.document_vectors)
        census = source.census(self.max_vocab_size, trim_rule or self._trim_rule)
        self.raw_vocab, self._scanned_tags = census.raw_vocab(), vars(census.tags)
        if census.tokenizer and not len(self.wv):
            self.tokenizer = census.tokenizer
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
        if self._scanned_tags is not None and not (update or dry_run):
            self._suit_defaults_to_corpus()
        is_automatic = self._sample_is_automatic if sample is None else is_auto(sample)
        if is_automatic:
            earlier_tokens = vocabulary.total_count(self.wv) if update else 0
            sample = vocabulary.automatic_sample(earlier_tokens + sum(self.raw_vocab.values()))
        chosen = arguments.checked(
            min_count=self.min_count if min_count is None else min_count,
            sample=self.sample if sample is None else sample,
            trim_rule=trim_rule or self._trim_rule,
        )
        with contextlib.ExitStack() as stack:
            if dry_run:  # gensim would still sort the words, away from their context rows
                stack.enter_context(vocabulary.all_or_nothing(self, update, dry_run))
                self.sorted_vocab = 0
            else:
                vocabulary.prepare_for_words(self, self._scanned_tags, update)
            if update:
                self.raw_vocab = vocabulary.with_earlier_counts(self, self._scanned_tags)
            counts = self.raw_vocab
            if not update:  # gensim would take a 0 for "not given"
                self.min_count = chosen["min_count"]
            if sample is not None and not dry_run:
                self.sample = chosen["sample"]
            is_plain = not (update or dry_run or chosen["trim_rule"] or self.max_final_vocab)
            report = self._keep_common_words(keep_raw_vocab) if is_plain else None
            if report is None:
                report = super().prepare_vocab(update, keep_raw_vocab, dry_run=dry_run, **chosen)
            self.embedding.rare_words = self.embedding.rare_words.updated(
                counts, self.wv.key_to_index
            )
            if is_automatic:  # gensim has set the attribute too
                self._sample_is_automatic = True
        if not report["num_retained_words"] and report["drop_unique"] and not (update or dry_run):
            logger.warning("min_count=%s leaves no words; lower it", self.effective_min_count)
        return report

    def _suit_defaults_to_corpus(self) -> None:
        """Only for raw text. Tokens come from programs that count on gensim's defaults."""
        is_raw = self.tokenizer != "spaces"
        suited = vocabulary.defaults_for(sum(self.raw_vocab.values()) if is_raw else np.inf)
        self._defaults = {
            name: suited[name] for name, old in self._defaults.items() if getattr(self, name) == old
        }
        self.__dict__.update(self._defaults)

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
        settings = Settings.of(self)
        self.wv.expandos["sample_int"] = self.embedding.remake_tables(settings).keep.copy()
        mass = np.cumsum(negative_weights(self.embedding.word_counts(), settings.ns_exponent))
        self.cum_table = np.round(mass / mass[-1] * domain).astype(np.uint32)

    def init_weights(self) -> None:
        """Give every word and tag that has no vector a random one of length 1."""
        vocabulary.add_word_vectors(self, len((self._scanned_tags or {}).get("doc_counts", ())))
        if self._scanned_tags:
            vocabulary.add_documents(self, Tags(**self._scanned_tags))
        self._scanned_tags = None

    update_weights = init_weights

    def reset_from(self, other_model: Doc2Vec) -> None:
        """Take a copy of another model's words and tags, and start every vector afresh."""
        with vocabulary.all_or_nothing(self, update=True):
            self.corpus_count = other_model.corpus_count
            self.corpus_total_words = other_model.corpus_total_words
            vocabulary.copy_keys(self, other_model)
            self._scanned_tags = None
            if self._sample_is_automatic:
                tokens = self.corpus_total_words or vocabulary.total_count(self.wv)
                self.__dict__["sample"] = vocabulary.automatic_sample(tokens)
            self.make_cum_table()
            self.init_weights()
