// Package dateparse parses dates with a time of day, in the syntaxes of logs and spreadsheets. The order of day, month
// and year is inferred from the parsed dates.
package dateparse

import (
	"errors"
	"strings"
	"time"
)

// ErrNotDate is returned for text that matches no known layout.
var ErrNotDate = errors.New("is not a date with a time of day")

// ErrWrongOrder is returned for a date that is valid only in an Order that has been excluded.
var ErrWrongOrder = errors.New("is not a date in the trace's order of day, month and year")

// A ParsedTime is a time in Unix microseconds under each Order. An excluded Order has the value of a remaining Order.
type ParsedTime [orderCount]int64

// NewParsedTime returns a time that is micros under every Order.
func NewParsedTime(micros int64) ParsedTime { return ParsedTime{micros, micros, micros} }

// IsAmbiguous reports whether the time depends on the Order.
func (t ParsedTime) IsAmbiguous() bool { return t != NewParsedTime(t[DayFirst]) }

// Max returns the maximum of t and otherTime under each Order.
func (t ParsedTime) Max(otherTime ParsedTime) ParsedTime {
	for order := range t {
		t[order] = max(t[order], otherTime[order])
	}
	return t
}

// A Parser parses the dates of one trace. Each date excludes the orders in which the date is invalid. The zero value
// is ready to use.
type Parser struct {
	orderEvidence
	lastLayout *layout // tried first, since most files use one layout
}

const maxDateBytes = 80

// Parse parses text, in UTC unless text has an offset, and truncates the time to microseconds. The resolution is a
// minute for a date without seconds, a second for a date without a fraction, and otherwise 0.
func (p *Parser) Parse(text string) (parsedTime ParsedTime, resolution time.Duration, err error) {
	if len(text) > maxDateBytes {
		return ParsedTime{}, 0, ErrNotDate
	}
	text = normalizeText(text)
	var validOrders orderSet
	if p.lastLayout != nil {
		parsedTime, validOrders = p.lastLayout.parseText(text, p.candidateOrders())
	}
	if validOrders == 0 {
		detectedLayout := detectLayout(text)
		if detectedLayout == nil {
			return ParsedTime{}, 0, ErrNotDate
		}
		parsedTime, validOrders = detectedLayout.parseText(text, p.candidateOrders())
		if validOrders == 0 {
			return ParsedTime{}, 0, p.explainFailure(text, detectedLayout)
		}
		p.lastLayout = detectedLayout
	}
	p.recordDate(p.lastLayout, parsedTime, validOrders)
	return parsedTime, p.lastLayout.findResolution(text, parsedTime), nil
}

// normalizeText returns text in upper case, with single spaces between its fields. Most dates need no change.
func normalizeText(text string) string {
	previousByte := byte(' ')
	for i := range len(text) {
		currentByte := text[i]
		if currentByte < ' ' || currentByte > 'Z' || currentByte == ',' ||
			currentByte == ' ' && (previousByte == ' ' || i == len(text)-1) {
			return strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, ", ", " ")), " "))
		}
		previousByte = currentByte
	}
	return text
}

// explainFailure returns the error for text, which is invalid in textLayout under every candidate Order.
func (p *Parser) explainFailure(text string, textLayout *layout) error {
	if _, validOrders := textLayout.parseText(text, p.excludedOrders); validOrders != 0 {
		return ErrWrongOrder
	}
	return ErrNotDate
}
