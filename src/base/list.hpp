// A doubly linked list whose members carry their own links, so that joining it cannot fail.
#pragma once

#include "base/check.hpp"

namespace pageio::detail {

template <class T>
struct ListLink {
  T* previous = nullptr;
  T* next = nullptr;
  bool is_listed = false;
};

// All-zero bytes are an empty list. Not thread-safe.
template <class T, ListLink<T> T::* Link>
class List {
 public:
  [[nodiscard]] T* front() const { return front_; }  // Null if the list is empty.

  void push_back(T& member) { insert_after(back_, member); }

  // At the front, if `previous` is null.
  void insert_after(T* previous, T& member) {
    PAGEIO_CHECK(!(member.*Link).is_listed);
    T*& next = previous != nullptr ? (previous->*Link).next : front_;
    member.*Link = {.previous = previous, .next = next, .is_listed = true};
    (next != nullptr ? (next->*Link).previous : back_) = &member;
    next = &member;
  }

  // False if the member was in no list.
  bool erase(T& member) {
    const ListLink<T> link = member.*Link;
    if (!link.is_listed) return false;
    (link.previous != nullptr ? (link.previous->*Link).next : front_) = link.next;
    (link.next != nullptr ? (link.next->*Link).previous : back_) = link.previous;
    member.*Link = {};
    return true;
  }

 private:
  T* front_ = nullptr;
  T* back_ = nullptr;
};

}  // namespace pageio::detail
