package format

import (
	"errors"
	"slices"
	"time"

	"github.com/kvlens/kvlens/internal/fileio/infile"
	"github.com/kvlens/kvlens/internal/fileio/jsonfield"
	"github.com/kvlens/kvlens/internal/fileio/jsonscan"
	"github.com/kvlens/kvlens/internal/util/dateparse"
	"github.com/kvlens/kvlens/internal/util/humanize"
	"github.com/kvlens/kvlens/internal/util/limits"
)

const dateHint = "expected a date such as 2024-02-01 18:15:46.68"

// MinUnixSeconds is the smallest number that is parsed as Unix seconds, a time in 1973. As milliseconds, the same
// number is slightly more than a day.
const MinUnixSeconds = 1e8

// A timestampParser parses the timestamps of one trace, which are dates or numbers in any unit.
type timestampParser struct {
	DateParser dateparse.Parser
	// unitExponent is the power of ten that converts Options.TimestampUnit to microseconds. The value is valid if
	// HasUnit is set.
	unitExponent int
	HasUnit      bool
	// omitsDateOrderHint is set for the hash command, which has no flag for the date order.
	omitsDateOrderHint bool

	// HasNumbers is set by any numeric timestamp, and UsedDefaultUnit by a timestamp read in the format's default
	// unit.
	HasNumbers, UsedDefaultUnit bool
	// StatesMillis is set by a native record with timestamp_unit.
	StatesMillis bool
	// hasEarlySeconds is set by a number in a log that was read as Unix seconds before 2001. If the log also has
	// smaller numbers, the number is reinterpreted as milliseconds from the start.
	hasEarlySeconds bool
}

// ambiguousDates contains the arrival and end of a request under each order of day, month and year.
type ambiguousDates struct{ arrivalTime, endTime dateparse.ParsedTime }

func newTimestampParser(options *Options) (parser timestampParser) {
	if i := slices.Index(dateparse.OrderNames(), options.DateOrder); i >= 0 {
		parser.DateParser.SetOrder(dateparse.Order(i))
	}
	parser.unitExponent, parser.HasUnit = infile.FindTimeUnit(options.TimestampUnit)
	parser.omitsDateOrderHint = options.ForHashes
	return parser
}

// selectUnit returns the unit of a numeric timestamp whose format has defaultUnit.
func (p *timestampParser) selectUnit(defaultUnit int) int {
	p.HasNumbers = true
	if p.HasUnit {
		return p.unitExponent
	}
	p.UsedDefaultUnit = true
	return defaultUnit
}

// newNumericTimeField returns a field for an arrival that is always a number. unitName names defaultUnit in errors.
func (p *timestampParser) newNumericTimeField(
	request *DecodedRequest, fieldName string, defaultUnit int, unitName string,
) infile.Field {
	hint := "expected the arrival time in " + unitName +
		", 0 or more, or another unit specified with --timestamp-unit"
	return request.newTimeField(fieldName, hint, func(value jsonscan.Value) (int64, error) {
		return infile.ParseNonNegativeTime(value, p.selectUnit(defaultUnit))
	})
}

func (p *timestampParser) newSecondsField(request *DecodedRequest, fieldName string) infile.Field {
	return p.newNumericTimeField(request, fieldName, infile.UnitSeconds, "seconds")
}

func (p *timestampParser) newMillisField(request *DecodedRequest, fieldName string) infile.Field {
	return p.newNumericTimeField(request, fieldName, infile.UnitMillis, "milliseconds")
}

// newTimeUnitField returns the field with which a native record confirms that the timestamp is in milliseconds.
func (p *timestampParser) newTimeUnitField() infile.Field {
	const hint = `expected "ms", or remove the field and specify --timestamp-unit`
	return jsonfield.NewScalar(FieldTimeUnit, hint, new(string), func(value jsonscan.Value) (string, error) {
		if p.HasUnit && p.unitExponent != infile.UnitMillis {
			if text, _ := value.Text(); text == UnitMillis {
				return "", errors.New("contradicts --timestamp-unit")
			}
			return "", nil
		}
		p.StatesMillis = true
		return newEnumParser(UnitMillis)(value)
	})
}

// parseResolution parses milliseconds. The limit of one hour keeps the products in arrival spreading within 64 bits.
func parseResolution(value jsonscan.Value) (int64, error) {
	timeMicros, err := infile.ParseMillis(value)
	if err == nil && timeMicros > time.Hour.Microseconds() {
		err = errors.New("exceeds the limit of one hour")
	}
	return timeMicros, err
}

// parseTime parses a date or a Unix time. The resolution of a number is 0.
func (p *timestampParser) parseTime(value jsonscan.Value) (_ dateparse.ParsedTime, resolution time.Duration, _ error) {
	magnitude, err := value.ParseScaledInt(0)
	// As milliseconds, 20240201181546 would be centuries in the future.
	if errors.Is(err, jsonscan.ErrNotNumber) || magnitude/1e12 == 20 && !p.HasUnit {
		text, _ := value.Text() // a value without text fails to parse as a date
		parsedTime, resolution, err := p.DateParser.Parse(text)
		if err == nil && (slices.Max(parsedTime[:]) < 0 || slices.Max(parsedTime[:]) > limits.MaxTimestampMicros) {
			err = errors.New("is not within 285 years after 1970")
		}
		return parsedTime, resolution, err
	}
	unit := infile.UnitSeconds
	p.HasNumbers = true
	switch {
	case p.HasUnit:
		unit = p.unitExponent
	case magnitude >= 1e9*MinUnixSeconds || errors.Is(err, jsonscan.ErrTooLarge):
		unit = infile.UnitNanos
	case magnitude >= 1e6*MinUnixSeconds:
		unit = infile.UnitMicros
	case magnitude >= 1e3*MinUnixSeconds:
		unit = infile.UnitMillis
	case magnitude < MinUnixSeconds:
		return dateparse.ParsedTime{}, 0, errors.New("is a number but not a Unix time, " +
			"so its unit is unknown without --timestamp-unit; a spreadsheet may have converted the date to a day count")
	}
	timeMicros, err := infile.ParseNonNegativeTime(value, unit)
	return dateparse.NewParsedTime(timeMicros), 0, err
}

// newArrivalParser returns a parser for the timestamp of request, which ResolveTimes can correct later.
func (p *timestampParser) newArrivalParser(request *DecodedRequest) func(jsonscan.Value) (int64, error) {
	return func(value jsonscan.Value) (int64, error) {
		parsedTime, resolution, err := p.parseTime(value)
		request.TimestampResolutionMicros = resolution.Microseconds()
		if parsedTime.IsAmbiguous() {
			request.ensureAmbiguousDates().arrivalTime = parsedTime
		}
		return parsedTime[dateparse.DayFirst], err
	}
}

// newEndParser returns a parser for the end time of request, which ResolveTimes can correct later.
func (p *timestampParser) newEndParser(request *DecodedRequest) func(jsonscan.Value) (int64, error) {
	return func(value jsonscan.Value) (int64, error) {
		parsedTime, _, err := p.parseTime(value)
		if parsedTime.IsAmbiguous() {
			request.ensureAmbiguousDates().endTime = parsedTime
		}
		return parsedTime[dateparse.DayFirst], err
	}
}

func (r *DecodedRequest) ensureAmbiguousDates() *ambiguousDates {
	if r.AmbiguousDates == nil {
		r.AmbiguousDates = new(ambiguousDates)
	}
	return r.AmbiguousDates
}

// newLogTimeField returns a log's timestamp field, which is a date, a Unix time, or milliseconds from the start.
func (p *timestampParser) newLogTimeField(request *DecodedRequest) infile.Field {
	const hint = "expected a Unix time, milliseconds from the start, or a date such as 2024-02-01T18:15:46Z"
	parseArrival := p.newArrivalParser(request)
	return request.newTimeField(FieldTimestamp, hint, func(value jsonscan.Value) (int64, error) {
		magnitude, err := value.ParseScaledInt(0)
		switch {
		case err != nil || p.HasUnit || magnitude >= 10*MinUnixSeconds:
		case magnitude < MinUnixSeconds || p.UsedDefaultUnit:
			// After one relative timestamp, values above MinUnixSeconds are also read as milliseconds.
			return infile.ParseNonNegativeTime(value, p.selectUnit(infile.UnitMillis))
		default:
			p.hasEarlySeconds, request.mayBeMillis = true, true
		}
		return parseArrival(value)
	})
}

// IsUnresolved reports whether later records can change the times that have been parsed.
func (p *timestampParser) IsUnresolved() bool {
	return p.DateParser.NeedsOrder() && !p.DateParser.HasOrder() || p.hasEarlySeconds && !p.UsedDefaultUnit
}

// A TimeCorrection describes how later records can change the times of one request.
type TimeCorrection struct {
	AmbiguousDates *ambiguousDates // nil unless the date order affects the times
	mayBeMillis    bool            // see timestampParser.hasEarlySeconds
}

// ResolveTimestamp returns the final value of the timestamp timeMicros. It must be called once IsUnresolved returns
// false or the trace has ended. It clears correction.mayBeMillis.
func (p *timestampParser) ResolveTimestamp(
	timeMicros int64, correction *TimeCorrection, position infile.Position,
) (int64, error) {
	if correction.mayBeMillis && p.UsedDefaultUnit {
		timeMicros = (timeMicros + 500) / 1000
	}
	correction.mayBeMillis = false
	if correction.AmbiguousDates == nil {
		return timeMicros, nil
	}
	orders, arrivalTime := p.DateParser.Resolve(), correction.AmbiguousDates.arrivalTime
	if len(orders) > 1 {
		return 0, FatalError{Cause: position.Errorf(FieldTimestamp,
			"is ambiguous: the day, month and year may be in more than one order, and no date in the trace resolves "+
				"the order; %s", p.formatOrderHint(orders))}
	}
	if arrivalTime.IsAmbiguous() {
		timeMicros = arrivalTime[orders[0]]
	}
	if timeMicros < 0 {
		return 0, position.Errorf(FieldTimestamp, "is before 1970; %s", dateHint)
	}
	return timeMicros, nil
}

func (p *timestampParser) formatOrderHint(orders []dateparse.Order) string {
	if p.omitsDateOrderHint {
		return dateHint
	}
	var flagHints []string
	for _, order := range orders {
		flagHints = append(flagHints, "--date-order "+order.String())
	}
	return "specify " + humanize.JoinWithOr(flagHints)
}

// ResolveTimes corrects the arrivals and ends of requests, and passes each corrected arrival to onResolved.
func (p *timestampParser) ResolveTimes(
	requests *Buffer, onResolved func(timeMicros int64, position infile.Position),
) (err error) {
	for request := range requests.All() {
		if request.TimeCorrection == (TimeCorrection{}) {
			continue
		}
		request.TimestampMicros, err = p.ResolveTimestamp(request.TimestampMicros, &request.TimeCorrection,
			request.Position)
		if err != nil {
			return err
		}
		onResolved(request.TimestampMicros, request.Position)
		if dates := request.AmbiguousDates; dates != nil {
			if dates.endTime.IsAmbiguous() {
				request.lifetime.endMicros = dates.endTime[p.DateParser.Resolve()[0]]
			}
			request.lifetime.arrivalMicros = request.TimestampMicros
			request.lifetime.endMicros = max(request.lifetime.endMicros, request.TimestampMicros)
		}
	}
	return nil
}
