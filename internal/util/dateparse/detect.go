package dateparse

import "strings"

// dateSeparators contains the characters that may separate the fields of a numeric date.
const dateSeparators = "/-."

// detectLayout returns the only layout that can match text, which normalizeText has processed, or nil if there is none.
// It inspects the separators and the lengths of the fields, and leaves all validation to time.Parse.
func detectLayout(text string) *layout {
	firstField, remainingText := cutField(text)
	secondField, _ := cutField(strings.TrimPrefix(remainingText, " "))
	switch {
	case len(firstField) == len(compactDateTime):
		return newLayout(repeatForOrders(compactDateTime), "")
	case startsWithLetter(firstField) && startsWithLetter(secondField):
		return newLayout(repeatForOrders("Mon Jan 2 15:04:05 2006"), "")
	}
	dateLayouts, timeText := detectDateLayout(text)
	clockLayout, zoneText := detectClockLayout(timeText)
	if dateLayouts[DayFirst] == "" || clockLayout == "" {
		return nil
	}
	return newLayout(dateLayouts, clockLayout+detectZoneLayout(zoneText))
}

const compactDate, compactDateTime = "20060102", "20060102150405"

func repeatForOrders(dateLayout string) [orderCount]string {
	return [...]string{dateLayout, dateLayout, dateLayout}
}

// detectDateLayout returns the layout, under each Order, of the date at the start of text, and the text after the date.
// The layouts are empty if the syntax is unknown.
func detectDateLayout(text string) (dateLayouts [orderCount]string, timeText string) {
	firstField, text := cutField(text)
	if len(firstField) == len(compactDate) && !startsWithLetter(firstField) {
		return repeatForOrders(compactDate), text
	}
	if text == "" {
		return dateLayouts, ""
	}
	separator := text[:1]
	secondField, text := cutField(text[1:])
	thirdField, text := cutField(strings.TrimPrefix(text, separator))
	hasLongYear := len(thirdField) == len("2006")
	joinFields := func(fields ...string) string { return strings.Join(fields, separator) }
	switch {
	case startsWithLetter(firstField) && startsWithLetter(thirdField):
		_, text = cutField(strings.TrimPrefix(text, " "))
		dateLayouts = repeatForOrders("Mon 2 Jan 2006")
	case startsWithLetter(firstField):
		dateLayouts = repeatForOrders(selectMonthLayout(firstField) + " 2 2006")
	case separator == " ":
		dateLayouts = repeatForOrders("2 " + selectMonthLayout(secondField) + " 2006")
	case startsWithLetter(secondField) && separator == "/":
		dateLayouts = repeatForOrders("2/Jan/2006")
	case startsWithLetter(secondField) && hasLongYear:
		dateLayouts = repeatForOrders("2-Jan-2006")
	case startsWithLetter(secondField):
		dateLayouts = repeatForOrders("2-Jan-06")
	case !strings.Contains(dateSeparators, separator):
	case len(firstField) == len("2006"):
		dateLayouts = repeatForOrders(joinFields("2006", "1", "2"))
	case hasLongYear:
		dateLayouts = [...]string{joinFields("2", "1", "2006"), joinFields("1", "2", "2006"), ""}
	default:
		dateLayouts = [...]string{joinFields("2", "1", "06"), joinFields("1", "2", "06"), joinFields("06", "1", "2")}
	}
	return dateLayouts, text
}

func selectMonthLayout(monthName string) string {
	if len(monthName) > len("Jan") {
		return "January"
	}
	return "Jan"
}

// detectClockLayout returns the layout of the separator and time of day at the start of text, and the remaining text.
// The layout is empty if the syntax is unknown. time.Parse accepts a fraction after the seconds of any layout.
func detectClockLayout(text string) (clockLayout, zoneText string) {
	if text == "" {
		return "", ""
	}
	separator := text[:1]
	zoneText = strings.TrimLeft(text[1:], "0123456789:.,")
	colonCount := strings.Count(text[1:len(text)-len(zoneText)], ":")
	minutesAndSeconds := ":04"
	if colonCount > 1 {
		minutesAndSeconds = ":04:05"
	}
	switch {
	case separator == ":":
		return ":15:04:05", zoneText
	case separator == "T" && colonCount == 0:
		return "T150405", zoneText
	case separator == "T":
		return "T15" + minutesAndSeconds, zoneText
	case separator != " ":
		return "", ""
	case strings.HasPrefix(zoneText, " AM") || strings.HasPrefix(zoneText, " PM"):
		return " 3" + minutesAndSeconds + " PM", zoneText[len(" PM"):]
	case strings.HasPrefix(zoneText, "AM") || strings.HasPrefix(zoneText, "PM"):
		return " 3:04:05PM", zoneText[len("PM"):]
	}
	return " 15" + minutesAndSeconds, zoneText
}

// detectZoneLayout returns the layout of zoneText, which is the text after the time of day.
func detectZoneLayout(zoneText string) string {
	hasSpace, hasColon := strings.HasPrefix(zoneText, " "), strings.Contains(zoneText, ":")
	switch {
	case zoneText == "" || zoneText == " UTC" || zoneText == " GMT":
		return zoneText
	case strings.HasSuffix(zoneText, " UTC"):
		return " Z0700 UTC"
	case hasSpace && hasColon:
		return " Z07:00"
	case hasSpace:
		return " Z0700"
	case hasColon:
		return "Z07:00"
	case len(zoneText) == len("+07"):
		return "Z07"
	}
	return "Z0700"
}

// cutField splits text after its leading word or number. A number may have a sign, which time.Parse accepts in a
// two-digit year.
func cutField(text string) (field, remainder string) {
	if startsWithLetter(text) {
		remainder = strings.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	} else {
		remainder = strings.TrimLeft(strings.TrimLeft(text, "+-"), "0123456789")
	}
	return text[:len(text)-len(remainder)], remainder
}

func startsWithLetter(text string) bool { return text != "" && text[0] >= 'A' && text[0] <= 'Z' }
