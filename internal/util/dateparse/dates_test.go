package dateparse

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

// FuzzParse checks that a formatted time parses to the same time in every layout, under the order of formatting.
func FuzzParse(f *testing.F) {
	for i := range len(listLayouts()) {
		f.Add(uint32(1706811346+i*86400), uint16(i), uint8(i/7), "2024-02-01 18:15")
	}
	f.Fuzz(func(t *testing.T, seconds uint32, layoutIndex uint16, orderIndex uint8, randomText string) {
		dateLayout, order := listLayouts()[int(layoutIndex)%len(listLayouts())], Order(orderIndex%orderCount)
		if dateLayout.layoutByOrder[order] == "" {
			order = DayFirst
		}
		// Every layout can represent an integer number of minutes before 2069.
		timestamp := time.Unix(int64(seconds%3e9)/60*60, 0).UTC()
		text := timestamp.Format(dateLayout.layoutByOrder[order])
		var parser Parser
		got, resolution, err := parser.Parse(text)
		if err != nil || got[order] != timestamp.UnixMicro() || resolution != dateLayout.resolution {
			t.Fatalf("%s: got %v, resolution %v and %v, expected %v", text, got, resolution, err, timestamp)
		}
		if parser.excludedOrders.contains(order) {
			t.Fatalf("%s excluded the order %v, in which it was formatted", text, order)
		}
		if got, _, err := parser.Parse(randomText); err != nil && got != (ParsedTime{}) {
			t.Fatalf("%q: got %v with error %v, expected the zero time", randomText, got, err)
		}
	})
}

// listLayouts returns every layout that Parse accepts.
var listLayouts = sync.OnceValue(func() (layouts []*layout) {
	var dates [][orderCount]string
	for _, separator := range []string{"/", "-", "."} {
		joinFields := func(parts ...string) string { return strings.Join(parts, separator) }
		yearFirst := joinFields("2006", "1", "2")
		dates = append(dates, [...]string{yearFirst, yearFirst, yearFirst},
			[...]string{joinFields("2", "1", "2006"), joinFields("1", "2", "2006"), ""},
			[...]string{joinFields("2", "1", "06"), joinFields("1", "2", "06"), joinFields("06", "1", "2")})
	}
	for _, date := range []string{
		"20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006",
		"Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006",
	} {
		dates = append(dates, [...]string{date, date, date})
	}
	clocks := []string{
		" 15:04:05", "T15:04:05", " 3:04:05 PM", " 15:04", "T15:04", " 3:04 PM", " 3:04:05PM", ":15:04:05", "T150405",
	}
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"} {
		for _, clock := range clocks {
			for _, date := range dates {
				layouts = append(layouts, newLayout(date, clock+zone))
			}
		}
	}
	for _, completeLayout := range []string{"Mon Jan 2 15:04:05 2006", "20060102150405"} {
		layouts = append(layouts, newLayout([...]string{completeLayout, completeLayout, completeLayout}, ""))
	}
	return layouts
})

// parseExhaustively is the reference implementation of Parse: it tries every layout in sequence.
func parseExhaustively(parser *Parser, text string) (ParsedTime, time.Duration, error) {
	text = normalizeText(text)
	err := ErrNotDate
	for _, dateLayout := range listLayouts() {
		if parsedTime, validOrders := dateLayout.parseText(text, parser.candidateOrders()); validOrders != 0 {
			parser.recordDate(dateLayout, parsedTime, validOrders)
			return parsedTime, dateLayout.findResolution(text, parsedTime), nil
		}
		if _, validOrders := dateLayout.parseText(text, parser.excludedOrders); validOrders != 0 {
			err = ErrWrongOrder
		}
	}
	return ParsedTime{}, 0, err
}

// generateDate formats a random time in dateLayout, and applies up to two random edits.
func generateDate(random *rand.Rand, dateLayout *layout) string {
	zone := time.FixedZone("", (random.IntN(5)-2)*3600)
	layoutText := cmp.Or(dateLayout.layoutByOrder[random.IntN(orderCount)], dateLayout.layoutByOrder[DayFirst])
	layoutText = strings.Replace(layoutText, "05", []string{"05", "05.000", "05,0"}[random.IntN(3)], 1)
	text := time.Unix(random.Int64N(3e9), random.Int64N(1e9)).In(zone).Format(layoutText)
	insertions := []string{
		"", "", "0", "1", "20", " ", "-", "+", "/", ".", ",", ":", "T", "Z", "PM", " UTC", "May", "é",
	}
	for range random.IntN(3) {
		offset := random.IntN(len(text))
		text = text[:offset] + insertions[random.IntN(len(insertions))] + text[offset+random.IntN(2):]
	}
	return text
}

func TestParseMatchesExhaustiveSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dateLayout := range listLayouts() {
		var parser, referenceParser Parser
		for range 2 {
			text := generateDate(random, dateLayout)
			got, resolution, err := parser.Parse(text)
			expected, expectedResolution, expectedErr := parseExhaustively(&referenceParser, text)
			if got != expected || resolution != expectedResolution || !errors.Is(err, expectedErr) ||
				parser.orderEvidence != referenceParser.orderEvidence {
				t.Fatalf("%q: got %v, %v and %v, expected %v, %v and %v",
					text, got, resolution, err, expected, expectedResolution, expectedErr)
			}
		}
	}
}
