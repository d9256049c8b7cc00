package jinja

import "math"

type forStatement struct {
	lineNumber          int
	target              assignTarget
	iterable, condition expression
	body, elseBody      block
}

// A loopContext is the value of the loop variable in a for statement.
type loopContext struct {
	items []Value
	index int
	// pendingItems are the items that have not been tested with matchesCondition, which evaluates the loop's if
	// clause. Jinja evaluates that clause lazily, so its result may depend on earlier iterations.
	pendingItems     []Value
	matchesCondition func(Value) bool
}

// hasItem reports whether the loop has an item at index. It filters pending items as needed.
func (l *loopContext) hasItem(index int) bool {
	for index >= len(l.items) && len(l.pendingItems) > 0 {
		item := l.pendingItems[0]
		l.pendingItems = l.pendingItems[1:]
		if l.matchesCondition(item) {
			l.items = append(l.items, item)
		}
	}
	return index >= 0 && index < len(l.items)
}

func (f *forStatement) execute(r *renderer) controlFlow {
	r.lineNumber = f.lineNumber
	loop, parentScope := &loopContext{items: r.collectItems(r.evaluateExpression(f.iterable))}, r.scope
	r.chargeCost(entryCost)
	if f.condition != nil {
		conditionScope := &scope{parent: parentScope}
		loop.pendingItems, loop.items, loop.matchesCondition = loop.items, nil, func(item Value) bool {
			defer r.enterRecursion()()
			defer func(savedScope *scope) { r.scope = savedScope }(r.scope)
			r.scope = conditionScope
			r.chargeCost(itemCost)
			r.assignValue(f.target, item)
			return IsTruthy(r.evaluateExpression(f.condition))
		}
	}
	r.activeLoops = append(r.activeLoops, loop)
	// Jinja executes the else block unless an iteration has run to completion.
	iterationScope, hasCompletedIteration := &scope{parent: parentScope}, false
	for loop.hasItem(loop.index) {
		iterationScope.entries, iterationScope.indexByKey, r.scope = iterationScope.entries[:0], nil, iterationScope
		r.setVariable("loop", loop)
		r.assignValue(f.target, loop.items[loop.index])
		result := r.executeBlock(&f.body, iterationScope)
		hasCompletedIteration = hasCompletedIteration || result == flowNormal
		if result == flowBreak || !loop.hasItem(loop.index+1) {
			break
		}
		loop.index++
	}
	r.scope, r.activeLoops = parentScope, r.activeLoops[:len(r.activeLoops)-1]
	if hasCompletedIteration || f.elseBody.statements == nil {
		return flowNormal
	}
	return r.executeBlock(&f.elseBody, nil)
}

func (l *loopContext) countItems() int {
	l.hasItem(math.MaxInt)
	return len(l.items)
}

func (r *renderer) getLoopAttribute(loop *loopContext, name string) Value {
	switch name {
	case "index0":
		return Int(loop.index)
	case "index":
		return Int(loop.index + 1)
	case "first":
		return Bool(loop.index == 0)
	case "last":
		return Bool(!loop.hasItem(loop.index + 1))
	case "length":
		return Int(loop.countItems())
	case "revindex":
		return Int(loop.countItems() - loop.index)
	case "revindex0":
		return Int(loop.countItems() - loop.index - 1)
	case "depth":
		return Int(1)
	case "depth0":
		return Int(0)
	case "previtem":
		if loop.index > 0 {
			return loop.items[loop.index-1]
		}
	case "nextitem":
		if loop.hasItem(loop.index + 1) {
			return loop.items[loop.index+1]
		}
	case "cycle":
		return r.newBoundMethod(name, func(r *renderer, args arguments) Value {
			if len(args.values) == 0 || args.keywords != nil {
				r.raiseError("loop.cycle requires one or more positional arguments and no keyword arguments")
			}
			return args.values[loop.index%len(args.values)]
		})
	case "changed":
		r.raiseUnsupported("loop.changed")
	}
	return nil
}
