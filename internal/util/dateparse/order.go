package dateparse

import (
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// An Order is the sequence of day, month and year in a date such as 01/02/03.
type Order int

// The values of Order.
const (
	DayFirst Order = iota
	MonthFirst
	YearFirst

	orderCount = 3
)

// OrderNames returns the name of each Order, by index.
func OrderNames() []string { return []string{"dmy", "mdy", "ymd"} }

func (o Order) String() string { return OrderNames()[o] }

// An orderSet has one bit for each Order.
type orderSet uint8

const allOrders orderSet = 1<<orderCount - 1

func (s orderSet) addOrder(order Order) orderSet    { return s | 1<<order }
func (s orderSet) removeOrder(order Order) orderSet { return s &^ (1 << order) }
func (s orderSet) contains(order Order) bool        { return s&(1<<order) != 0 }

func (s orderSet) iterateOrders() iter.Seq[Order] {
	return func(yield func(Order) bool) {
		for order := range Order(orderCount) {
			if s.contains(order) && !yield(order) {
				return
			}
		}
	}
}

// orderEvidence contains the constraints that the parsed dates impose on the Order. The constraints are independent of
// the sequence of the dates.
type orderEvidence struct {
	excludedOrders orderSet
	// needsOrder is set by any date whose layout depends on the Order, and hasSlashes by such a date without dots.
	needsOrder, hasSlashes bool

	firstTime    ParsedTime
	hasFirstTime bool
	// intervalsDiffer[a][b] is set if the interval between any two dates differs under the orders a and b.
	intervalsDiffer [orderCount][orderCount]bool
}

func (e *orderEvidence) candidateOrders() orderSet { return allOrders &^ e.excludedOrders }

func (e *orderEvidence) recordDate(dateLayout *layout, parsedTime ParsedTime, validOrders orderSet) {
	e.excludedOrders = allOrders &^ validOrders
	if dateLayout.dependsOnOrder() {
		e.needsOrder, e.hasSlashes = true, e.hasSlashes || !strings.Contains(dateLayout.layoutByOrder[DayFirst], ".")
	}
	if !e.hasFirstTime {
		e.firstTime, e.hasFirstTime = parsedTime, true
	}
	if !e.needsOrder { // every time so far is equal under all orders
		return
	}
	for orderA := range validOrders.iterateOrders() {
		for orderB := range validOrders.iterateOrders() {
			if parsedTime[orderA]-e.firstTime[orderA] != parsedTime[orderB]-e.firstTime[orderB] {
				e.intervalsDiffer[orderA][orderB] = true
			}
		}
	}
}

// SetOrder excludes every Order except order. It must be called before Parse.
func (e *orderEvidence) SetOrder(order Order) { e.excludedOrders = allOrders.removeOrder(order) }

// NeedsOrder reports whether any date had a layout that depends on the Order.
func (e *orderEvidence) NeedsOrder() bool { return e.needsOrder }

// HasOrder reports whether only one Order remains, so that no further date can change the result of Resolve.
func (e *orderEvidence) HasOrder() bool { return bits.OnesCount8(uint8(e.candidateOrders())) == 1 }

// Resolve returns the one Order of the parsed dates, or several orders if the dates are ambiguous. If the remaining
// orders result in the same intervals, two conventions apply: a two-digit year is last, and with dots the day is first.
// With slashes or dashes, DayFirst and MonthFirst remain ambiguous.
func (e *orderEvidence) Resolve() []Order {
	remainingOrders := e.candidateOrders()
	orders := slices.Collect(remainingOrders.iterateOrders())
	for _, order := range orders {
		if e.intervalsDiffer[orders[0]][order] {
			return orders
		}
	}
	if e.hasSlashes && remainingOrders.contains(DayFirst) && remainingOrders.contains(MonthFirst) &&
		e.firstTime[DayFirst] != e.firstTime[MonthFirst] {
		return orders
	}
	return orders[:1]
}
