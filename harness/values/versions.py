"""TensorFlow's version number, with the date that tells apart the trees which share it."""

import datetime
from typing import Self


class DatedVersion(str):
    """It equals the number alone, which is what reports show."""

    date: datetime.date

    def __new__(cls, number: str, date: datetime.date) -> Self:
        version = super().__new__(cls, number)
        version.date = date
        return version
