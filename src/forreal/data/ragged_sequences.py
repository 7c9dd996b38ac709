"""Students' sequences of answers or log times as a ragged array, with hashes that ignore ids."""

from dataclasses import dataclass

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.hashing import Hashes, hash_integers
from forreal.data.ragged import compute_offsets, gather_segments, get_segment_indices


@dataclass(frozen=True, eq=False)
class RaggedSequences:
    """Sequence i is `values[offsets[i]:offsets[i + 1]]`. No sequence is empty."""

    values: Floats  # (values,): 0/1 answers or log times
    offsets: Ints  # (sequences + 1,)
    items: Ints | None = None  # (values,): item codes, negative where missing
    students: Ints | None = None  # (sequences,); in a replicate, the student that is simulated

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def take(self, indices: Ints) -> "RaggedSequences":
        """Return the sequences at `indices`, in that order."""
        value_indices, offsets = gather_segments(self.offsets, indices)
        items = None if self.items is None else self.items[value_indices]
        students = None if self.students is None else self.students[indices]
        return RaggedSequences(self.values[value_indices], offsets, items, students)

    def compute_hashes(self) -> Hashes:
        """Return a hash per sequence that is invariant to item codes and to the sequence order."""
        value_bits = self.values.astype(np.float64).view(np.uint64)
        keys = value_bits ^ hash_integers(get_segment_indices(self.offsets))
        if self.items is not None:
            # An item's code is arbitrary, so hash the sequences and steps at which it occurs.
            codes = np.unique(self.items, return_inverse=True)[1]
            sequence_hashes = np.add.reduceat(hash_integers(keys), self.offsets[:-1])
            occurrence_hashes = hash_integers(keys + np.repeat(sequence_hashes, self.lengths))
            item_hashes = np.zeros(codes.max() + 1, np.uint64)
            np.add.at(item_hashes, codes, occurrence_hashes)
            keys += item_hashes[codes]
        return np.asarray(np.add.reduceat(hash_integers(keys), self.offsets[:-1]))


def concatenate_sequences(*parts: RaggedSequences) -> RaggedSequences:
    """Concatenate `parts`. The result has `items` or `students` only if every part has them."""
    return RaggedSequences(
        np.concatenate([part.values for part in parts], dtype=np.float64),
        compute_offsets(np.concatenate([part.lengths for part in parts])),
        _concatenate_optional([part.items for part in parts]),
        _concatenate_optional([part.students for part in parts]),
    )


def _concatenate_optional(arrays: list[Ints | None]) -> Ints | None:
    present = [array for array in arrays if array is not None]
    return np.concatenate(present) if len(present) == len(arrays) else None


def recode_by_frequency(items: Ints, prefix_length: int | None = None) -> tuple[Ints, Ints]:
    """Return `items` recoded as frequency ranks from 0, and the original code of each rank.

    Frequencies are counted in `items[:prefix_length]`, and ties go to the earlier first
    occurrence. An item that is missing (-1) or absent from that prefix gets the code -1.
    """
    codes, first_indices, counts = np.unique(
        items[:prefix_length], return_index=True, return_counts=True
    )
    ranked_codes = codes[np.lexsort((first_indices, -counts))]
    ranked_codes = ranked_codes[ranked_codes >= 0]
    rank_by_code = np.full(items.max() + 2, -1, np.int32)  # code -1 indexes the extra last entry
    rank_by_code[ranked_codes] = np.arange(len(ranked_codes))
    return rank_by_code[items], ranked_codes
