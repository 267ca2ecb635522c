"""What tells a code from a name, and one name with a comma in it from two."""

import re
import string

from callvet.reading.chinese import HAN_TEXT, simplified
from callvet.reading.lazy_pattern import lazy_pattern

# What follows a comma inside the name of a company or a person: `Acme, Inc.`, `Acme Co.,Ltd`, `John Smith, Jr.`
NAME_ENDING = re.compile(
    r"(?:inc|ltd|llc|llp|plc|corp|gmbh|jsc|pjsc|ojsc|ltda|jr|sr|limited|incorporated)\.?"
    r"|co\.|(?:[a-z]\. ?){2,4}|[a-z]\.[a-z]|s\.a\. de c\.v\.",
    re.IGNORECASE,
)
_CODE = lazy_pattern(
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|[A-Za-z]{1,3}(?:[-_][0-9]{3}|[0-9]{4})[\w-]*"
    r"|(?=(?:[A-Za-z_-]*[0-9]){6}|[A-Za-z][A-Za-z_-]*[0-9]{5})\w[\w-]*",
    re.ASCII,
)
# Common Chinese surnames, in simplified characters.
_SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许邓韩冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢"
    "姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫雷龙黎史陶贺毛段郝顾龚邵万覃武钱戴严莫孔常汤"
    "向康易乔赖文施洪季温芦牛安葛庞邢齐聂伍鲁倪柳俞翟殷章詹申耿关兰焦左岳甘祝包宁尚符舒阮柯纪梅童凌毕单裴"
    "霍涂成苗谷盛曲翁冉骆蓝路游辛靳管柴蒙鲍华喻祁蒲房滕屈饶解牟艾尤阳时穆农司卓古吉缪简车项连麦褚娄窦戚岑"
    "景党宫费卜冷晏席卫米柏宗瞿桂全佟应臧闵苟邬边卞姬师和仇栾隋商刁沙荣巫寇桑郎甄丛仲虞敖巩明佘池查麻苑迟"
    "邝官封谈匡鞠惠荆乐冀郁胥南班储原栗燕楚鄢劳谌奚皮粟冼蔺楼盘满闻位厉伊仝区郜海阚花权强帅屠豆朴盖练廉禹"
    "欧萧傅阎庄颜樊"
)
_DOUBLE_SURNAMES = ("欧阳", "司马", "司徒", "上官", "诸葛", "东方", "皇甫", "尉迟", "夏侯", "慕容", "令狐")
_SHAPES = str.maketrans(string.ascii_letters + string.digits, "a" * 52 + "9" * 10)


def is_code(text: str) -> bool:
    """`BJ-2002`, an account number or an email address; not `3M`, `A380` or `Agro-2000`."""
    return len(text) <= 100 and bool(_CODE.fullmatch(text))


def is_chinese_person(text: str) -> bool:
    """Whether the text is a common Chinese surname and one or two more characters, in either script."""
    if not (2 <= len(text) <= 4 and HAN_TEXT.fullmatch(text)):
        return False
    forms = text, simplified(text)
    return any(
        form.startswith(_DOUBLE_SURNAMES) or (len(form) < 4 and form[0] in _SURNAMES) for form in forms
    )


def code_shape(text: str) -> str:
    """What codes of one series have in common: `aa-9999` for `BJ-2002`. Empty for text without digits."""
    shape = text.translate(_SHAPES)
    return shape if "9" in shape and not shape.strip("a9-_") and " " not in shape and shape.isascii() else ""
