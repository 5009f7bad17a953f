from russet._core._reply import Reply
from russet.features.keys.sort import SortOptions

class SortMethods:
    def sort(self, key: bytes, options: SortOptions) -> Reply: ...
