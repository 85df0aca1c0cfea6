//resgen:optional

package stale

import (
	"container/list"
	"context"
	"reflect"
	"sync"
)

// memory is an LRU cache with a limit in bytes.
type memory struct {
	mu    sync.Mutex
	free  int64
	byUse list.List // of item, the latest first
	byKey map[Key]*list.Element
}

type item struct {
	key   Key
	entry []byte
}

// overhead is the bookkeeping memory that is added to each entry's size. Without it, many small entries would take
// several times the size allowed.
var overhead = int64(reflect.TypeFor[item]().Size() + reflect.TypeFor[list.Element]().Size() +
	reflect.TypeFor[Key]().Size() + reflect.TypeFor[*list.Element]().Size())

func (i item) size() int64 { return int64(cap(i.entry)) + overhead }

func newMemory(size int64) *memory { return &memory{free: size, byKey: map[Key]*list.Element{}} }

func (m *memory) get(_ context.Context, key Key) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	element, found := m.byKey[key]
	if !found {
		return nil
	}
	m.byUse.MoveToFront(element)
	return element.Value.(item).entry
}

func (m *memory) put(key Key, entry []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old, found := m.byKey[key]; found {
		m.remove(old)
	}
	if entry == nil {
		return
	}
	added := item{key, entry}
	m.byKey[key] = m.byUse.PushFront(added)
	for m.free -= added.size(); m.free < 0; {
		m.remove(m.byUse.Back())
	}
}

func (m *memory) remove(element *list.Element) {
	removed := m.byUse.Remove(element).(item)
	delete(m.byKey, removed.key)
	m.free += removed.size()
}

func (*memory) flush(context.Context) {}
