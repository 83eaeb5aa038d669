"""The arguments of each command."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from gensim_jose.cli.arguments import shared, values

# The arguments of JoSE that `train` passes on unchanged, with their parsers and help texts.
MODEL_OPTIONS: dict[str, tuple[Callable[[str], object], str]] = {
    "vector_size": (int, "the number of dimensions of each vector (default: 100)"),
    "window": (int, "the greatest distance between a word and a context word (default: 7)"),
    "epochs": (
        int,
        "the number of passes over the corpus (default: 10, or 20 for raw text of under 100,000 "
        "tokens)",
    ),
    "min_count": (
        int,
        "ignore words that occur fewer than N times (default: 5; for raw text, 3 under 100,000 "
        "tokens and 2 under 5,000)",
    ),
    "max_final_vocab": (int, "keep at most N of the most frequent words (default: no limit)"),
    "sample": (
        values.parse_sample,
        "the threshold for subsampling frequent words; 0 keeps every token, and auto chooses a "
        "threshold from the size of the corpus (default: auto)",
    ),
    "alpha": (float, "the initial learning rate (default: 0.04)"),
    "margin": (
        float,
        "the margin by which the loss requires a true word to outscore a negative sample "
        "(default: 0.3)",
    ),
    "negative": (int, "the number of negative samples for each true word (default: 4)"),
    "seed": (
        int,
        "the random seed; with one, the same input and number of workers give the same model in "
        "every run",
    ),
    "pretrained": (str, "a file in word2vec or GloVe format from which to initialise word vectors"),
    "temp_dir": (
        str,
        "the folder for temporary copies of a large corpus (default: the system's temporary "
        "folder)",
    ),
}


def define_train(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=shared.INPUT_OR_STDIN_HELP)
    add(
        "-o", "--output", required=True, metavar="MODEL",
        help="the path or URL at which to save the model; the texts are stored in MODEL.texts",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser, "default: web")
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column with each document, so that you can filter, count and report by "
        "it; may be repeated",
    )  # fmt: skip
    add(
        "--no-texts", "--no-previews", action="store_true",
        help="store no text at all, not even the start of each; search and retrain need the texts",
    )  # fmt: skip
    add(
        "--keep-texts", action="store_true",
        help="store whole texts; this is the default for a local model, whereas a model at a URL "
        "stores only the start of each text",
    )  # fmt: skip
    shared.add_language_argument(parser, "that of the model being replaced, if any")
    shared.add_workers_argument(parser, "one for each core")
    shared.add_input_arguments(parser, uses_model_columns=False)

    add = parser.add_argument_group("model settings").add_argument
    add(
        "--paper", action="store_true",
        help="train with the update rule and settings of the JoSE paper, in place of the defaults "
        "given here",
    )  # fmt: skip
    add(
        "--pooling", choices=["concentration", "frequency"],
        help="how to weight the words in a document's vector: by how similar the documents that "
        "contain a word are, or by how rare the word is (default: concentration)",
    )  # fmt: skip
    add(
        "--subwords", action="store_true",
        help="estimate the vectors of unknown words from their spelling",
    )  # fmt: skip
    add("--teacher", metavar="NAME", help=shared.TEACHER_HELP)
    add(
        "--teacher-documents", metavar="N",
        type=lambda text: text if text == "all" else values.parse_positive_int(text),
        help="the number of random documents that the teacher encodes, or all (default: 5000)",
    )  # fmt: skip
    for name, (parse_value, help_text) in MODEL_OPTIONS.items():
        metavar = "N" if parse_value is int else "PATH" if parse_value is str else "X"
        add(f"--{name.replace('_', '-')}", type=parse_value, metavar=metavar, help=help_text)

    add = parser.add_argument_group(
        "training on several machines with Ray",
        "The input must be files with one document on each line. No text is stored.",
    ).add_argument
    add("--num-workers", type=values.parse_positive_int, metavar="N", help="train on N Ray actors")
    add(
        "--ray-address", metavar="ADDRESS",
        help="train on the Ray cluster at this address (default: the one that RAY_ADDRESS names, "
        "or else a new local cluster)",
    )  # fmt: skip
    add(
        "--documents-url", metavar="PATH",
        help="write the document vectors to this folder or URL, and leave them out of the model",
    )  # fmt: skip
    add(
        "--checkpoint-dir", metavar="PATH",
        help="a folder or URL for checkpoints; running the same command again then resumes after "
        "the last complete epoch",
    )  # fmt: skip


def define_infer(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help=shared.INPUT_OR_STDIN_HELP)
    add("--text", action="append", help="a text to use instead of INPUT; may be repeated")
    add(
        "-o", "--output", metavar="FILE",
        help="write the vectors to this .npy, .csv, .tsv or .jsonl file; a .npy file gets a "
        ".keys.json file of ids beside it (default: print the vectors as TSV)",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser)
    shared.add_workers_argument(parser, "one for each core")
    shared.add_input_arguments(parser)


def define_similar(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="find words that are similar to these words")
    add(
        "--text", action="append",
        help="find documents that are similar to this text; repeat the flag to join several texts",
    )  # fmt: skip
    add(
        "--document", action="append", metavar="ID",
        help="find documents that are similar to the document with this id; repeat the flag to "
        "use the mean of several",
    )  # fmt: skip
    add(
        "--find", choices=["words", "documents"],
        help="what to list (default: words if the query is words, and otherwise documents)",
    )  # fmt: skip
    shared.add_result_count_argument(parser)
    shared.add_tokenizer_argument(parser)


def define_topics(parser: argparse.ArgumentParser) -> None:
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument
    add(
        "-k", "--topics", type=values.parse_topic_count, metavar="N",
        help="the number of topics, or auto to choose it from the documents; loaded topics are "
        "merged or split to reach this number (default: 10, or as many as were loaded)",
    )  # fmt: skip
    add(
        "--words", type=values.parse_positive_int, metavar="N",
        help="the number of words to list for each topic (default: 10, or as in the loaded file)",
    )  # fmt: skip
    add(
        "--documents", type=values.parse_positive_int, default=3, metavar="N",
        help="the number of typical documents to list for each topic (default: 3)",
    )  # fmt: skip
    add(
        "--seed", type=int, default=0, metavar="N",
        help="the random seed for clustering (default: 0)",
    )  # fmt: skip
    add(
        "--texts", dest="inputs", metavar="INPUT", **repeatable,
        help="a file or folder of the model's documents, from which to take the topics' words and "
        "to show more of each text on the HTML page; may be repeated",
    )  # fmt: skip
    add("--csv", metavar="FILE", help="write each document's topic to this CSV file")
    add(
        "--html", metavar="FILE",
        help="write an interactive page with a map of the documents; it includes their kept "
        "columns and the start of their texts",
    )  # fmt: skip
    add(
        "--date-column", metavar="NAME",
        help="the kept column of dates for the HTML page's chart of topics over time (default: the "
        "first that contains dates)",
    )  # fmt: skip
    shared.add_period_arguments(
        parser,
        "the period by which the HTML page's chart groups dates (default: month, or week or day "
        "if the dates span a short time)",
    )

    add = parser.add_argument_group("defining topics by examples").add_argument
    add(
        "--examples", metavar="TABLE", **repeatable,
        help="make a topic for each label in this table, which has a column of labels and a column "
        "of either ids or texts of the model's documents; may be repeated",
    )  # fmt: skip
    add(
        "--label-column", action=values.WarnIfRepeated, metavar="NAME",
        help="the column of the examples' table that contains the labels (default: label)",
    )  # fmt: skip
    add(
        "--allow-none", action="store_true",
        help="give no topic to documents that resemble none of the examples",
    )  # fmt: skip
    add(
        "--to-label", metavar="FILE",
        help="write a CSV file of up to 30 documents that would be most useful to label next",
    )  # fmt: skip

    add = parser.add_argument_group("saving and editing topics").add_argument
    add(
        "--save", metavar="FILE",
        help="save the topics to this JSON file, for later use and for the commands place, count "
        "and report",
    )  # fmt: skip
    add("--load", metavar="FILE", help="start from the topics in this file, instead of clustering")
    add(
        "--refit", action="store_true",
        help="update the loaded topics: assign the new documents to them, and add a topic for each "
        "new subject",
    )  # fmt: skip
    add(
        "--name", type=values.parse_topic_name, metavar="N=NAME", **repeatable,
        help="give topic N a name, as in 3=Sport; may be repeated",
    )  # fmt: skip
    add(
        "--merge", type=values.parse_topic_numbers, metavar="N,N", **repeatable,
        help="merge two or more topics, as in 3,7, into one with the first number; may be repeated",
    )  # fmt: skip
    add(
        "--split", type=int, metavar="N", **repeatable,
        help="split topic N into two topics with new numbers; may be repeated",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser)
    shared.add_input_arguments(parser)


def define_add(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=shared.INPUT_OR_STDIN_HELP)
    add(
        "--repeats", choices=["add", "skip"],
        help="what to do with rows that repeat a stored text, with another id or with none "
        "(default: add them, but stop with an error if the input seems to overlap the model's "
        "documents)",
    )  # fmt: skip
    add(
        "--no-retrain", action="store_true",
        help="do not retrain even if the number of documents has doubled, so that the existing "
        "documents keep their vectors",
    )  # fmt: skip
    shared.add_date_format_argument(parser)
    shared.add_changed_model_argument(parser)
    add(
        "--index", metavar="FILE",
        help="add the rows to this index too; needed only for a standalone index, or an index of a "
        "subset",
    )  # fmt: skip
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column with each document; may be repeated (default: the columns that the "
        "model already keeps)",
    )  # fmt: skip
    add(
        "--no-texts", "--no-previews", action="store_true",
        help="store none of this input's texts, not even the start of each",
    )  # fmt: skip
    add(
        "--keep-texts", action="store_true",
        help="store the whole texts of this input, including rows that the model already has, and "
        "of later inputs",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser, shared.FIXED_TOKENIZER)
    shared.add_input_arguments(parser)


def define_remove(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "ids", nargs="+", metavar="ID",
        help="the id of a document to remove, or its number if the documents have no ids",
    )  # fmt: skip
    shared.add_changed_model_argument(parser)
    add(
        "--index", metavar="FILE",
        help="remove the documents from this index too; needed only for an index that has its own "
        "copy of their words, such as a standalone index",
    )  # fmt: skip


def define_retrain(parser: argparse.ArgumentParser) -> None:
    shared.add_changed_model_argument(parser)
    shared.add_workers_argument(parser, "as many as the model was trained with")
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--teacher",
        metavar="NAME",
        help=f"{shared.TEACHER_HELP} (default: the model's teacher, if any)",
    )
    add("--no-teacher", action="store_true", help="use no teacher, even if the model had one")


def define_place(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_topics_file_argument(parser)
    add("inputs", nargs="+", metavar="INPUT", help=shared.INPUT_HELP)
    add(
        "-o", "--output", required=True, metavar="FILE",
        help=f"the table to write: a {shared.TABLE_SUFFIXES} file",
    )  # fmt: skip
    add(
        "--topic-column", default="topic", metavar="NAME",
        help="the name of the new column of topic numbers, and the prefix of the other new "
        "columns' names (default: topic)",
    )  # fmt: skip
    add(
        "--min-fit", type=float, metavar="X",
        help="give no topic to a row whose cosine similarity to its topic's centroid is below X, "
        "which is from -1 to 1 (default: give none to rows that resemble no document of the "
        "topics)",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser)
    shared.add_input_arguments(parser)


def define_count(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_topics_file_argument(parser)
    add(
        "--by", required=True, action="append", metavar="NAME",
        help="the kept column to count by; repeat the flag to count by a combination of columns",
    )  # fmt: skip
    shared.add_period_arguments(
        parser, "group a column of dates by this period (default: count each distinct value)"
    )
    add(
        "-o",
        "--output",
        metavar="FILE",
        help=f"also write the counts to a {shared.TABLE_SUFFIXES} file",
    )
    add("--plot", metavar="FILE", help="draw a stacked bar chart in a .png, .svg or .pdf file")


def define_report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_topics_file_argument(parser)
    add(
        "--by", action=values.WarnIfRepeated, metavar="NAME",
        help="a kept column that divides the documents into segments; the report compares each "
        "topic's share across the segments",
    )  # fmt: skip
    add(
        "--mean", action=values.WarnIfRepeated, metavar="NAME",
        help="a kept column of numbers to average within each topic",
    )  # fmt: skip
    add(
        "--date-column", metavar="NAME",
        help="the kept column of dates by which to compare the last two periods (default: the kept "
        "column that contains dates, if there is one)",
    )  # fmt: skip
    shared.add_period_arguments(
        parser, "the length of the two latest periods, which the report compares (default: month)"
    )
    add(
        "-o", "--output", metavar="FILE",
        help="also write the report, with each topic's words and quotations, to an .xlsx, .csv or "
        ".html file",
    )  # fmt: skip


def define_index(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=shared.INPUT_OR_STDIN_HELP)
    add("-o", "--output", required=True, metavar="INDEX", help="where to save the index")
    add(
        "--standalone", action="store_true",
        help="copy every document's words into the index, so that it works without MODEL.texts",
    )  # fmt: skip
    shared.add_language_argument(parser, "the model's")
    add(
        "--keep-column", action="append", metavar="NAME",
        help="store this column for the index, so that searches can filter by it; may be repeated "
        "(default: the columns that the model keeps)",
    )  # fmt: skip
    add(
        "--no-previews", action="store_true",
        help="do not store the start of each text that the model lacks",
    )  # fmt: skip
    shared.add_tokenizer_argument(parser, shared.FIXED_TOKENIZER)
    shared.add_input_arguments(parser)


def define_search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "words", nargs="+", metavar="QUERY",
        help="the words to search for; if the first of them is the path of an index file, that "
        "index is searched",
    )  # fmt: skip
    shared.add_language_argument(parser, "the model's; an index always uses its own")
    shared.add_result_count_argument(parser)
    add(
        "--where", type=values.parse_condition, action="append", default=[], metavar="COLUMN=VALUE",
        help="find only documents that have this value in a kept column. For numbers and dates you "
        "can also use >=, >, <= and <, in the shell's quotes. If the flag is repeated, every "
        "condition must hold, except that several = conditions on one column are alternatives",
    )  # fmt: skip


def define_evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--word-pairs", action="extend", nargs="+", default=[], metavar="FILE",
        help="score the word vectors against these files, in which each line has two words and "
        "their similarity, as in WordSim353",
    )  # fmt: skip
    add(
        "--labels", action=values.WarnIfRepeated, metavar="FILE",
        help="score the document vectors by clustering and classification against these labels: "
        "a table, or a text file with one label on each line; without ids, the labels must be in "
        "the order of the model's documents",
    )  # fmt: skip
    add(
        "--label-column", action=values.WarnIfRepeated, metavar="NAME",
        help="the column of the labels' table that contains the labels (default: label)",
    )  # fmt: skip
    add(
        "--split-column", metavar="NAME",
        help="a column of the labels' table that says train or test for each row, to split the "
        "documents for classification (default: random splits)",
    )  # fmt: skip
    shared.add_input_arguments(parser, has_text=False, uses_model_columns=False)


def define_export(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-o", "--output", required=True, metavar="PATH",
        help="the file to write or, for the formats projector and model2vec, the folder",
    )  # fmt: skip
    add(
        "--format", choices=["word2vec", "word2vec-binary", "npy", "projector", "model2vec"],
        help="the format to write: word2vec's text or binary format, a NumPy array with a "
        ".keys.json file, files for TensorFlow's Embedding Projector, or a Model2Vec encoder "
        "(default: npy for the suffix .npy, word2vec-binary for .bin, and otherwise word2vec)",
    )  # fmt: skip
    add(
        "--vectors", choices=["words", "documents"], default="words",
        help="which vectors to export (default: words)",
    )  # fmt: skip
    add(
        "--previews", action="store_true",
        help="include the start of each text, when exporting documents in the format projector",
    )  # fmt: skip
    shared.add_tokenizer_argument(
        parser, f"used only by the format model2vec; {shared.MODEL_TOKENIZER}"
    )
