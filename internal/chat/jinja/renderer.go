package jinja

import (
	"fmt"
	"math"
	"slices"

	"github.com/kvlens/kvlens/internal/util/limits"
)

// Costs are in bytes of allocated memory. CPU time is charged at a rate that exhausts costBudget in about one second.
const (
	costBudget = limits.MaxTemplateCostBytes
	stepCost   = 8
	itemCost   = 32
	entryCost  = 128
	// outputByteCost is the cost of one byte of output, whose buffer is copied as it grows. The budget allows four
	// times the maximum prompt size.
	outputByteCost = 8
)

// A renderer contains the state of one render of a template.
type renderer struct {
	position
	Input
	output          []byte
	scope           *scope
	remainingBudget int
	recursionDepth  int

	// originOffset is the offset in output of the byte whose origin is requested. Text that is written while
	// captureDepth is positive has no origin.
	originOffset, captureDepth int
	origin                     Origin
	activeLoops                []*loopContext
}

// A scope contains the variables of the template, of one macro call or of one loop iteration.
type scope struct {
	parent *scope
	Dict
}

func newRenderer(input Input, output []byte) *renderer {
	return &renderer{Input: input, output: output, remainingBudget: costBudget, originOffset: math.MaxInt}
}

func (r *renderer) chargeCost(cost int) {
	r.remainingBudget -= cost
	if r.remainingBudget < 0 {
		r.raiseBudgetExceeded()
	}
}

func (r *renderer) raiseBudgetExceeded() {
	message := fmt.Sprintf("rendering exceeds the limit of %d million steps or %d MiB for one prompt",
		costBudget/stepCost/1_000_000, costBudget>>20)
	panic(&Error{KindBudgetExceeded, r.lineNumber, message})
}

// chargeCostPerItem charges itemCount * costPerItem, and is safe if the product overflows.
func (r *renderer) chargeCostPerItem(itemCount int64, costPerItem int) {
	if costPerItem > 0 && itemCount > int64(costBudget/costPerItem) {
		r.raiseBudgetExceeded()
	}
	r.chargeCost(int(max(itemCount, 0)) * costPerItem)
}

// chargeScanCost charges the cost of reading byteCount bytes.
func (r *renderer) chargeScanCost(byteCount int) { r.chargeCost(byteCount / 4) }

func (r *renderer) enterRecursion() (exitRecursion func()) {
	r.recursionDepth++
	if r.recursionDepth > limits.MaxTemplateRecursionDepth {
		r.raiseError("maximum recursion depth of %d exceeded", limits.MaxTemplateRecursionDepth)
	}
	return func() { r.recursionDepth-- }
}

func (r *renderer) writeOutput(text string) {
	r.chargeCost(outputByteCost * len(text))
	r.output = append(r.output, text...)
	if len(r.output) > r.originOffset && r.captureDepth == 0 {
		r.originOffset, r.origin.LineNumber = math.MaxInt, r.lineNumber
		for _, loop := range r.activeLoops {
			r.origin.LoopItems = append(r.origin.LoopItems, loop.items[loop.index])
		}
	}
}

// captureOutput executes body in blockScope and returns the text that body writes, which is removed from r.output.
func (r *renderer) captureOutput(body *block, blockScope *scope) Value {
	startOffset := len(r.output)
	r.captureDepth++
	result := r.executeBlock(body, blockScope)
	if result != flowNormal {
		r.raiseUnsupported("break or continue inside a set or filter block")
	}
	r.captureDepth--
	text := String(r.output[startOffset:])
	r.output = r.output[:startOffset]
	return text
}

// executeBlock executes body in blockScope, or in a new scope if blockScope is nil.
func (r *renderer) executeBlock(body *block, blockScope *scope) controlFlow {
	parentScope := r.scope
	if blockScope == nil {
		blockScope = &scope{parent: parentScope}
	}
	r.scope = blockScope
	for _, name := range body.shadowedNames {
		r.setVariable(name, undefined{name: name})
	}
	result := r.executeStatements(body.statements)
	r.scope = parentScope
	return result
}

func (r *renderer) executeStatements(statements []statement) controlFlow {
	for _, stmt := range statements {
		r.chargeCost(stepCost)
		result := stmt.execute(r)
		if result != flowNormal {
			return result
		}
	}
	return flowNormal
}

func (r *renderer) evaluateExpression(expr expression) Value {
	r.chargeCost(stepCost)
	return expr.evaluate(r)
}

func (r *renderer) setVariable(name string, value Value) {
	r.chargeCost(stepCost)
	r.scope.Set(name, value)
}

func (r *renderer) resolveVariable(name string) Value {
	for currentScope := r.scope; currentScope != nil; currentScope = currentScope.parent {
		if value := currentScope.Get(name); value != nil {
			return value
		}
	}
	if value := r.Variables.Get(name); value != nil {
		return value
	}
	if globalFunction := globalFunctions[name]; globalFunction != nil {
		return &function{name, globalFunction}
	}
	return undefined{name: name}
}

// requireDefined returns value, and raises an error if value is undefined.
func (r *renderer) requireDefined(value Value) Value {
	if undefinedValue, ok := value.(undefined); ok {
		r.raiseUndefined(undefinedValue)
	}
	return value
}

func (r *renderer) raiseUndefined(value undefined) {
	const format = "%s is undefined"
	if value.isRuntimeName {
		r.raiseError(format, runtimeText(value.name))
	}
	r.raiseError(format, value.name)
}

// collectItems returns the items that iterating over value yields. The caller must not modify the returned slice.
func (r *renderer) collectItems(value Value) []Value {
	switch value := value.(type) {
	case undefined:
		return nil
	case *Dict:
		return r.mapEntries(value, dictEntry.originalKey)
	case *generator:
		if value.err != nil {
			panic(value.err)
		}
		items := value.items
		value.items = nil
		return items
	case *view:
		r.chargeCost(stepCost * len(value.items))
		return value.items
	case *loopContext:
		r.raiseUnsupported("iterating over the loop variable")
	}
	if text, ok := asString(value); ok {
		r.chargeCostPerItem(int64(len(text)), itemCost)
		items := make([]Value, 0, len(text))
		for _, char := range text {
			items = append(items, String(char))
		}
		return items
	}
	items, ok := asSequence(value)
	if !ok {
		r.raiseError("'%s' object is not iterable", value.typeName())
	}
	r.chargeCost(stepCost * len(items))
	return items
}

// cloneItems returns a copy of items that the caller may modify and retain.
func (r *renderer) cloneItems(items []Value) []Value {
	r.chargeCost(itemCost * len(items))
	return slices.Clone(items)
}
