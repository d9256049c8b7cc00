package extent

import "github.com/kvlens/kvlens/internal/workload/prefix"

// A chainTable is a hash table of chains by id. The ids are small consecutive integers, which need almost no
// hashing, so a lookup costs a fraction of a map access.
type chainTable struct {
	buckets   []*chain // linked by chain.nextInBucket; the length is a power of two
	numChains int
}

func newChainTable() chainTable { return chainTable{buckets: make([]*chain, 16)} }

// findLink returns the address of the pointer to the chain with id, or of the nil pointer that ends its bucket.
func (t *chainTable) findLink(id prefix.Chain) **chain {
	link := &t.buckets[int(id^id>>11)&(len(t.buckets)-1)]
	for *link != nil && (*link).id != id {
		link = &(*link).nextInBucket
	}
	return link
}

func (t *chainTable) findChain(id prefix.Chain) *chain { return *t.findLink(id) }

func (t *chainTable) addChain(c *chain) {
	if 2*t.numChains >= len(t.buckets) {
		oldTable := *t
		*t = chainTable{buckets: make([]*chain, 2*len(oldTable.buckets))}
		for oldChain := range oldTable.allChains {
			t.addChain(oldChain)
		}
	}
	*t.findLink(c.id), c.nextInBucket = c, nil
	t.numChains++
}

func (t *chainTable) removeChain(c *chain) {
	*t.findLink(c.id) = c.nextInBucket
	t.numChains--
}

func (t *chainTable) allChains(yield func(*chain) bool) {
	for _, nextChain := range t.buckets {
		for c := nextChain; c != nil; c = nextChain {
			nextChain = c.nextInBucket
			if !yield(c) {
				return
			}
		}
	}
}
