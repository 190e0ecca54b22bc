// Finds the best k entries of a row that fits the cache, while sorting hardly more than k of them.
//
// Plans and profiles call this method lane_maxima. That name, like by_lanes and LaneSelection, refers to a *fold*, in
// which each lane of each vector keeps the maximum of the keys that fall on it.
//
// - An entry's *key* is an integer that is greater for a better entry. Of equal keys, the lower position wins.
// - A *bar* is a key that at least k entries of the row *reach*, which means equal or exceed. No entry below a bar can
//   be in the answer. The entries that are kept for sorting are the *candidates*.
// - To *fold* an array is to cut it into *layers* of equal length, lay those on top of each other, and keep the best
//   key at each offset. The last layer may be shorter.
//
// Each key of a fold comes from a different entry, so the k-th best key of a fold is a bar. If the fold is a few times
// k long, the best k entries seldom share an offset, so it keeps most of them and few more than k entries reach that
// bar. Neighbours fall on different offsets, so the bar is tight on a sorted row too. The steps are:
//
// 1. Fold the row's whole vectors into the *first fold*. No other step reads them all.
// 2. Fold the first fold into a *second fold* of 2k keys or somewhat more, and take the bar from that.
// 3. List the *hits*: the vectors of the first fold in which some key reaches the bar.
// 4. Read each layer of the row again, but only at the hits, and then the *tail* after the last whole vector. Collect
//    the entries that reach the bar, and sort them.
//
// Three cases need no fold: k = 1, a row whose answer already stands in order at one end, and a row so short that all
// its entries can be sorted, or ranked pair by pair.
#pragma once

#include "cpu/top_k/scan.h"
#include "cpu/top_k/sort.h"

namespace mantissa::kernels::inline MANTISSA_ISA {

template <DType D>
class LaneSelection {
 public:
  static std::int64_t scratch_bytes(const SelectRows& rows) {
    const Folds folds(rows);
    const std::int64_t keys = 2 * candidate_room(rows) + folds.room();  // A candidate has a key and a position.
    return keys * std::int64_t{sizeof(Key)} + CandidateSorter<Key>::scratch_bytes(rows.k) +
           (rows.stride == 1 ? 0 : rows.length * std::int64_t{sizeof(Bits)});
  }

  static void select(const SelectRows& rows, void* scratch) { LaneSelection(rows, static_cast<Key*>(scratch)).run(); }

 private:
  using Order = SortOrder<D>;
  using Bits = typename Scan<D>::Bits;
  using Key = typename Scan<D>::Key;  // It has 32 bits or more, so it also holds any position in a row this short.
  using Keys = Vec<Key>;
  static constexpr std::int64_t kWidth = kLanes<Key>;
  /// In a row this short, comparing every pair of entries is quicker than filling a vector and sorting it.
  static constexpr std::int64_t kMostToRank = 5;

  /// The sizes of the two folds, in vectors. The tail is in neither.
  struct Folds {
    /// A row of up to this many vectors is sorted whole, as is one that is under twice as long as its second fold.
    static constexpr std::int64_t kMostUnfoldedVectors = 8;

    std::int64_t whole;                  ///< The whole vectors in the row.
    std::int64_t first = 0, second = 0;  ///< The lengths of the folds. Both are 0 if the row is not folded.
    std::int64_t layers = 0;             ///< The full layers into which the first fold cuts the row.
    std::int64_t last_layer = 0;         ///< The length of the shorter layer after those. It may be 0.

    explicit Folds(const SelectRows& rows) : whole(rows.length / kWidth) {
      // The second fold holds 2k keys, rounded up to a size that the sorting network takes.
      const std::int64_t wanted = SortingNetwork::vectors_for(2 * rows.k) * SortingNetwork::kWidth / kWidth;
      if (whole <= kMostUnfoldedVectors || 2 * wanted > whole) return;
      second = wanted;
      // Steps 2 and 3 read the first fold, which has whole / layers vectors. Step 4 reads about k hits in each layer,
      // or k * layers vectors. The two costs balance when there are about sqrt(whole / k) layers. The factor 2 stops
      // the doubling at the power of two that is nearest to that.
      std::int64_t most_layers = 2;
      while (2 * most_layers * most_layers * rows.k < whole) most_layers *= 2;
      first = greater_of((whole - 1) / most_layers + 1, second);
      layers = whole / first;
      last_layer = whole % first;
    }

    /// The scratch, in keys, for both folds, for one vector with which find_bar pads the second, and for the hits.
    [[nodiscard]] std::int64_t room() const { return (first + second + 1) * kWidth + padded<Key>(first); }
  };

  /// At worst, every entry of the row becomes a candidate.
  static std::int64_t candidate_room(const SelectRows& rows) {
    return greater_of(padded<Key>(rows.length), CandidateSorter<Key>::entry_room(rows.k));
  }

  LaneSelection(const SelectRows& rows, Key* scratch)
      : rows_(rows),
        folds_(rows),
        arrays_{scratch, scratch + candidate_room(rows), 0},
        first_fold_(scratch + 2 * candidate_room(rows)),
        second_fold_(first_fold_ + folds_.first * kWidth),
        offsets_(second_fold_ + (folds_.second + 1) * kWidth),
        sorter_(rows.k, first_fold_ + folds_.room()),
        staging_(reinterpret_cast<Bits*>(reinterpret_cast<char*>(first_fold_ + folds_.room()) +
                                         CandidateSorter<Key>::scratch_bytes(rows.k))) {}

  void run() const {
    if (rows_.length <= kMostToRank) return rank_each_row();
    for (std::int64_t row = 0; row < rows_.count; ++row) {
      const Bits* elements = static_cast<const Bits*>(rows_.data) + row * rows_.row_stride;
      // A strided row is first copied, so that it can be read in vectors.
      if (rows_.stride != 1) {
        for (std::int64_t i = 0; i < rows_.length; ++i) staging_[i] = load<Bits>(elements + i * rows_.stride);
        elements = staging_;
      }
      if (rows_.k == 1) {
        const Key position = find_best(elements);
        write_answer<Bits>(rows_, row, &position);
      } else if (take_end_if_sorted(elements)) {
        write_answer<Bits>(rows_, row, arrays_.positions);
      } else {
        write_answer<Bits>(rows_, row, sorter_.sort(folds_.first == 0 ? take_all(elements) : take_reaching(elements)));
      }
    }
  }

  /// An entry's place in the answer is the number of entries that beat it.
  void rank_each_row() const {
    const SelectRows rows = rows_;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const Bits* elements = static_cast<const Bits*>(rows.data) + row * rows.row_stride;
      Key keys[kMostToRank], positions[kMostToRank];
      for (std::int64_t i = 0; i < rows.length; ++i)
        keys[i] = Key{Order::key(load<Bits>(elements + i * rows.stride), rows.largest)};
      for (std::int64_t i = 0; i < rows.length; ++i) {
        std::int64_t place = 0;
        for (std::int64_t other = 0; other < i; ++other) place += keys[other] >= keys[i] ? 1 : 0;
        for (std::int64_t other = i + 1; other < rows.length; ++other) place += keys[other] > keys[i] ? 1 : 0;
        positions[place] = static_cast<Key>(i);
      }
      write_answer<Bits>(rows, row, positions);
    }
  }

  /// For each lane, the best key that it has been offered, and the label with which that key first came.
  struct Leaders {
    Keys best = splat<Keys>(kLowestKey<Key>), labels = {};

    MANTISSA_KERNEL void offer(Keys keys, Keys label) {
      labels = keys > best ? label : labels;
      best = greater_of(best, keys);
    }
    /// The least label among the lanes that hold the best key of all.
    [[nodiscard]] MANTISSA_KERNEL Key first_label() const {
      return reduce(best == reduce_to_all(best, greater_of<Keys>) ? labels : splat<Keys>(kHighestKey<Key>),
                    lesser_of<Keys>);
    }
  };

  /// The position of the best entry, for k = 1. Tracking labels costs more than comparing keys. So a long row is first
  /// searched by chunks, each labelled with its start. Only the first chunk that holds the best key is then searched by
  /// entries, each labelled with its offset in that chunk.
  MANTISSA_KERNEL Key find_best(const Bits* elements) const {
    constexpr std::int64_t kChunk = 16 * kWidth;
    const bool largest = rows_.largest;
    std::int64_t begin = 0, length = rows_.length;
    if (length > 2 * kChunk) {
      Leaders chunks;
      for (std::int64_t next = 0; next < length; next += kChunk) {
        // The last chunk is moved back to end with the row. The overlap is harmless, since the earlier chunk wins ties.
        const std::int64_t first = lesser_of(next, length - kChunk);
        chunks.offer(Scan<D>::best_keys(elements + first, kChunk, largest), splat<Keys>(static_cast<Key>(first)));
      }
      begin = chunks.first_label();
      length = kChunk;
    }
    Leaders leaders;
    Keys here = lane_numbers<Keys>();
    for_each_vector<Key>(length, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
      // A lane beyond the end is offered its own best key, which changes nothing.
      const Keys keys = Scan<D>::keys_at(elements + begin + i, lanes, largest);
      leaders.offer(lanes < kWidth ? (here < static_cast<Key>(length) ? keys : leaders.best) : keys, here);
      here += kWidth;
    });
    return static_cast<Key>(begin) + leaders.first_label();
  }

  /// Returns true, and writes the answer's positions to `arrays_`, if it finds that the answer is the row's first k
  /// entries in order, or its last k in reverse. Its tests take whole vectors, so it misses such an answer unless more
  /// than a vector of entries are in order and at least a vector lies outside the answer. An unsorted row nearly always
  /// fails both tests at the first vector, so trying costs little.
  MANTISSA_KERNEL bool take_end_if_sorted(const Bits* elements) const {
    const std::int64_t k = rows_.k, rest = rows_.length - k, checked = greater_of(k, kWidth + 1);
    const bool largest = rows_.largest;
    if (rest < kWidth) return false;
    const auto key = [&](std::int64_t i) MANTISSA_LAMBDA { return Key{Order::key(load<Bits>(elements + i), largest)}; };
    const auto best_of_rest = [&](std::int64_t first) MANTISSA_LAMBDA {
      return reduce(Scan<D>::best_keys(elements + first, rest, largest), greater_of<Keys>);
    };
    // Ties go to the lower position. So the start of the row may hold ties, but its end must rise strictly.
    // all_rise(false, ...) asks whether no entry beats the one before it.
    const bool falls = Scan<D>::all_rise(false, elements, checked, largest) && best_of_rest(k) <= key(k - 1);
    if (!falls && !(Scan<D>::all_rise(true, elements + rows_.length - checked, checked, largest) &&
                    best_of_rest(0) < key(rest))) {
      return false;
    }
    for (std::int64_t i = 0; i < k; i += kWidth) {
      const Keys counted = lane_numbers<Keys>() + static_cast<Key>(i);
      store(arrays_.positions + i, falls ? counted : static_cast<Key>(rows_.length - 1) - counted);
    }
    return true;
  }

  /// Makes every entry a candidate.
  MANTISSA_KERNEL Entries<Key> take_all(const Bits* elements) const {
    const Entries<Key> entries = {arrays_.keys, arrays_.positions, rows_.length};
    const bool largest = rows_.largest;
    Keys here = lane_numbers<Keys>();
    for_each_vector<Key>(entries.count, [&](std::int64_t i, std::int64_t lanes) MANTISSA_LAMBDA {
      store(entries.keys + i, Scan<D>::keys_at(elements + i, lanes, largest));
      store(entries.positions + i, here);
      here += kWidth;
    });
    return entries;
  }

  /// Steps 1 to 4, but for the sorting. The candidates come in the order of their positions.
  MANTISSA_KERNEL Entries<Key> take_reaching(const Bits* elements) const {
    rows_.largest ? fold<true>(elements) : fold<false>(elements);
    const std::int64_t layer_length = folds_.first * kWidth, end = folds_.whole * kWidth, k = rows_.k;
    const bool largest = rows_.largest;
    Key* const offsets = offsets_;
    const Key bar = bar_of_fold();
    std::int64_t hits = 0;
    for (std::int64_t offset = 0; offset < layer_length; offset += kWidth) {
      offsets[hits] = static_cast<Key>(offset);  // The next offset overwrites it unless it is a hit.
      const LaneMask below_bar = isa::greater_mask(splat<Keys>(bar), load<Keys>(first_fold_ + offset));
      const bool is_miss = below_bar == first_lanes<Key>(kWidth);
      hits += is_miss ? 0 : 1;
    }

    // Once k candidates reach the bar, a later entry that only ties with it has lost, so it must beat the bar. That
    // keeps ties from piling up. The count is checked once for each batch of hits.
    constexpr std::int64_t kBatch = 64;
    const Key higher_bar = bar + (bar < kHighestKey<Key> ? 1 : 0);
    Entries<Key> entries = arrays_;
    for (std::int64_t layer = 0; layer < end; layer += layer_length) {
      while (hits > 0 && layer + offsets[hits - 1] >= end) --hits;  // The last layer may end before some hits.
      for (std::int64_t first = 0; first < hits; first += kBatch) {
        const Key current = entries.count < k ? bar : higher_bar;
        for (std::int64_t i = first; i < lesser_of(first + kBatch, hits); ++i) {
          const std::int64_t position = layer + offsets[i];
          entries.append_reaching(Scan<D>::keys_at(elements + position, kWidth, largest), position, kWidth, current);
        }
      }
    }
    if (const std::int64_t tail = rows_.length - end; tail > 0) {
      entries.append_reaching(Scan<D>::keys_at(elements + end, tail, largest), end, tail, bar);
    }
    return entries;
  }

  /// Step 1: writes the first fold. It compares *ranks*, the cheaper first step towards keys that scan.h describes, and
  /// makes a key only of each offset's best.
  template <bool kLargest>
  MANTISSA_KERNEL void fold(const Bits* elements) const {
    const std::int64_t layer_length = folds_.first * kWidth, layers = folds_.layers;
    const std::int64_t last_layer = folds_.last_layer * kWidth;
    Key* const keys = first_fold_;
    constexpr std::int64_t kBytes = sizeof(Bits);
    // The layers are read side by side, and the hardware's prefetcher cannot follow them if each is under two pages
    // long. Then the next row is prefetched instead, in address order and as fast as this row is read.
    constexpr std::int64_t kLeastFollowedBytes = 8192;
    const bool fetches = layer_length * kBytes < kLeastFollowedBytes && rows_.stride == 1;
    const std::int64_t ahead_step = fetches ? (layers + (last_layer > 0 ? 1 : 0)) * kWidth * kBytes : 0;
    std::int64_t ahead = rows_.row_stride * kBytes, ahead_end = ahead;
    for (std::int64_t offset = 0; offset < layer_length; offset += kWidth) {
      for (ahead_end += ahead_step; ahead < ahead_end; ahead += 64) prefetch<1>(elements, ahead);
      const auto best = Scan<D>::template best_rank<kLargest, Like<Bits, Keys>>(
          elements + offset, layers + (offset < last_layer ? 1 : 0), layer_length);
      store(keys + offset, convert_lanes<Key>(Order::key_of_rank(best, kLargest)));
    }
  }

  /// Step 2: writes the second fold, and returns the bar. The bar may be a little below that fold's k-th best key:
  /// letting up to k / 16 further keys pass ends the search for it sooner.
  MANTISSA_KERNEL Key bar_of_fold() const {
    const std::int64_t length = folds_.second * kWidth, end = folds_.first * kWidth;
    for (std::int64_t offset = 0; offset < length; offset += kWidth) {
      auto best = load<Keys>(first_fold_ + offset);
      for (std::int64_t i = offset + length; i < end; i += length) best = greater_of(best, load<Keys>(first_fold_ + i));
      store(second_fold_ + offset, best);
    }
    return find_bar(second_fold_, length, rows_.k, rows_.k / 16);
  }

  const SelectRows rows_;
  const Folds folds_;
  const Entries<Key> arrays_;  ///< For the candidates, or for an answer that needs no sorting. Its count stays 0.
  Key *const first_fold_, *const second_fold_;
  Key* const offsets_;  ///< The list of hits, each as the offset of its first key in the first fold.
  const CandidateSorter<Key> sorter_;
  Bits* const staging_;
};

}  // namespace mantissa::kernels::inline MANTISSA_ISA
