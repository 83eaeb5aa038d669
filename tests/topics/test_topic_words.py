"""A topic's words are whole words of its own texts."""

import numpy as np
import pandas as pd
import pytest
from themes import KNOWN, texts

from gensim_jose import Collection, JoSE
from gensim_jose.topics import TopicModel

VOCABULARIES = {
    "thai": "การจัดส่ง พัสดุ ล่าช้า ขนส่ง ที่อยู่|รหัสผ่าน บัญชี อีเมล ล็อกอิน ยืนยัน|มาก ครับ เลย วันนี้ แล้ว",
    "japanese": "配送業者 荷物 トラッキング 遅延 再配達|"
    "パスワード ログイン 認証 アカウント 画面|です ます また 今日 とても",
    "chinese": "快递员 包裹 物流信息 延误 收货地址|"
    "密码 登录 验证码 账号 手机号|我们 今天 非常 但是 还有",
}


def own_words_only(topics, tickets):
    frame = tickets.to_frame()
    for topic in topics.topics_:
        own = set(tickets.model.tokenize(" ".join(frame["text"].iloc[topic.rows])))
        assert topic.words
        assert {word for word, _ in topic.words} <= own


def test_after_a_refit_without_the_tables_each_word_is_in_the_topic_s_own_rows(run, lee):
    stories = [" ".join(words[:12]) for words, _ in lee]
    tickets = Collection.create("model", stories[:200], workers=1)
    run("topics", "model", "-k", 40, "--save", "topics.json")
    tickets.add(stories[200:], repeats="add")
    run("topics", "model", "--load", "topics.json", "--refit", "--save", "topics.json")
    own_words_only(TopicModel.load("topics.json", tickets), tickets)


def test_words_that_were_counted_in_texts_outlast_a_fit_without_them(lee, lee_model):
    topics = TopicModel(8).fit(lee_model, lee)
    before = [topic.words for topic in topics.topics_]
    assert [topic.words for topic in topics.fit(lee_model).topics_] == before


def test_answers_that_say_nothing_are_described_by_their_own_words(tmp_path):
    answers = texts(330, KNOWN, 0) + ["n/a", "No", "none."] * 10
    tickets = Collection.create(tmp_path / "model", answers, workers=1)
    topics = TopicModel().fit(tickets)
    own_words_only(topics, tickets)
    for number in set(topics.labels_[330:]):
        if 2 * np.sum(topics.labels_[330:] == number) > topics[number].size:
            assert topics[number].words[0][0] in ("n", "a", "no", "none")


@pytest.mark.parametrize("language", VOCABULARIES)
def test_scripts_without_spaces_get_whole_words(language, run):
    *subjects, common = (part.split() for part in VOCABULARIES[language].split("|"))
    random = np.random.default_rng(0)
    answers = [
        "".join(
            random.permutation([*random.permutation(subjects[n % 2])[:3], random.choice(common)])
        )
        for n in range(200)
    ]
    tickets = Collection.create("model", pd.DataFrame({"text": answers}), workers=1)
    TopicModel(2, n_words=4).fit(tickets).save("topics.json")
    for topics in (
        TopicModel.load("topics.json", tickets),
        TopicModel(2, n_words=4).fit(JoSE(answers, workers=1), answers),
    ):
        for n in range(2):
            words = [word for word, _ in topics[topics.labels_[n]].words]
            assert len(words) == 4
            assert set(words) <= set(subjects[n])
