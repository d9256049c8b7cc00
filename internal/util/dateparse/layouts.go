package dateparse

import (
	"strings"
	"time"
)

// A layout is one date syntax, as a layout of package time under each Order. The layout of an impossible Order is
// empty.
type layout struct {
	layoutByOrder [orderCount]string
	resolution    time.Duration
}

func (l *layout) dependsOnOrder() bool {
	return l.layoutByOrder[DayFirst] != l.layoutByOrder[MonthFirst]
}

// parseText returns the time in text, and the subset of candidates in which text is a valid date.
func (l *layout) parseText(text string, candidates orderSet) (parsedTime ParsedTime, validOrders orderSet) {
	for order := range candidates.iterateOrders() {
		timestamp, err := time.Parse(l.layoutByOrder[order], text)
		switch {
		case !l.dependsOnOrder() && err != nil:
			return ParsedTime{}, 0
		case !l.dependsOnOrder():
			return NewParsedTime(timestamp.UnixMicro()), candidates
		case err != nil || l.layoutByOrder[order] == "":
			continue
		case validOrders == 0:
			parsedTime = NewParsedTime(timestamp.UnixMicro())
		}
		parsedTime[order], validOrders = timestamp.UnixMicro(), validOrders.addOrder(order)
	}
	return parsedTime, validOrders
}

// findResolution returns the resolution of text, which is 0 if the seconds have a fraction, even a fraction of zeros.
func (l *layout) findResolution(text string, parsedTime ParsedTime) time.Duration {
	if parsedTime[DayFirst]%1e6 != 0 {
		return 0
	}
	if _, textAfterHour, _ := strings.Cut(text, ":"); strings.ContainsAny(textAfterHour, ".,") {
		return 0
	}
	return l.resolution
}

func newLayout(dateLayouts [orderCount]string, clockLayout string) *layout {
	dateLayout := &layout{resolution: time.Minute}
	for order := range dateLayouts {
		if dateLayouts[order] != "" {
			dateLayout.layoutByOrder[order] = dateLayouts[order] + clockLayout
		}
	}
	if strings.Contains(dateLayout.layoutByOrder[DayFirst], "05") {
		dateLayout.resolution = time.Second
	}
	return dateLayout
}
