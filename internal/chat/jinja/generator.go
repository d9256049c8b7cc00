package jinja

import "errors"

// nextItem removes and returns the next item. After the last item it raises g.err, or returns nil if g.err is nil.
func (g *generator) nextItem() (item Value) {
	if len(g.items) > 0 {
		item, g.items = g.items[0], g.items[1:]
	} else if g.err != nil {
		panic(g.err)
	}
	return item
}

// newGenerator calls produce eagerly and returns a generator of the yielded items. An error from produce is deferred
// until the preceding items are consumed, as in a lazy Python generator.
func (r *renderer) newGenerator(produce func(yield func(Value))) Value {
	itemGenerator, savedDepth := new(generator), r.recursionDepth
	func() {
		defer recoverError(&itemGenerator.err)
		produce(func(item Value) {
			r.chargeCost(itemCost)
			itemGenerator.items = append(itemGenerator.items, item)
		})
	}()
	r.recursionDepth = savedDepth
	if templateErr, ok := errors.AsType[*Error](itemGenerator.err); ok && templateErr.Kind == KindBudgetExceeded {
		panic(itemGenerator.err)
	}
	return itemGenerator
}

// forEachItem calls visit for each item of value. It consumes a generator one item at a time, so that the items
// before a deferred error are visited.
func (r *renderer) forEachItem(value Value, visit func(Value)) {
	if itemGenerator, ok := value.(*generator); ok {
		for item := itemGenerator.nextItem(); item != nil; item = itemGenerator.nextItem() {
			visit(item)
		}
		return
	}
	for _, item := range r.collectItems(value) {
		visit(item)
	}
}
