package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/kvlens/kvlens/internal/config/flagvalue"
	"github.com/kvlens/kvlens/internal/util/limits"
	"github.com/kvlens/kvlens/simulate"
)

func formatDuration(duration time.Duration) string { return flagvalue.NewDuration(&duration).String() }

func newTimeList(target *[]time.Duration) flagvalue.Value {
	return listValue[time.Duration]{
		target: target, typeName: "TIME,...", pluralNoun: "replicas", maxItemCount: limits.MaxReplicas,
		formatItem: formatDuration,
		parseItem: func(text string) (timeOffset time.Duration, err error) {
			err = flagvalue.NewDuration(&timeOffset).Set(text)
			return timeOffset, err
		},
	}
}

func newEventList(target *[]simulate.ReplicaEvent) flagvalue.Value {
	return listValue[simulate.ReplicaEvent]{
		target: target, typeName: "N@TIME", pluralNoun: "replicas", maxItemCount: limits.MaxReplicas,
		parseItem: parseReplicaEvent,
		formatItem: func(event simulate.ReplicaEvent) string {
			return strconv.Itoa(event.Replica) + "@" + formatDuration(event.At)
		},
	}
}

func parseReplicaEvent(text string) (event simulate.ReplicaEvent, err error) {
	replicaText, timeText, _ := strings.Cut(text, "@")
	replicaErr := flagvalue.NewCount(&event.Replica, 0, limits.MaxSettingValue).Set(replicaText)
	timeErr := flagvalue.NewDuration(&event.At).Set(timeText)
	if replicaErr != nil || timeErr != nil {
		return event, errors.New("expected a replica index and a time, such as 2@90s")
	}
	return event, nil
}

func newPeriodList(target *[]simulate.Period) flagvalue.Value {
	return listValue[simulate.Period]{
		target: target, typeName: "FROM..TO", pluralNoun: "outages", maxItemCount: limits.MaxScheduledEvents,
		parseItem: parsePeriod,
		formatItem: func(period simulate.Period) string {
			return formatDuration(period.From) + ".." + formatDuration(period.To)
		},
	}
}

func parsePeriod(text string) (period simulate.Period, err error) {
	startText, endText, _ := strings.Cut(text, "..")
	startErr := flagvalue.NewDuration(&period.From).Set(startText)
	endErr := flagvalue.NewDuration(&period.To).Set(endText)
	if startErr != nil || endErr != nil {
		return period, errors.New("expected a start and an end time, such as 1m..90s")
	}
	return period, nil
}

func newCancellationList(target *[]simulate.Cancellation) flagvalue.Value {
	return listValue[simulate.Cancellation]{
		target: target, typeName: "ID@TIME", pluralNoun: "cancellations", maxItemCount: limits.MaxScheduledEvents,
		isSingleItem: true,
		parseItem:    parseCancellation,
		formatItem: func(cancellation simulate.Cancellation) string {
			return cancellation.ID + "@" + formatDuration(cancellation.At)
		},
	}
}

func parseCancellation(text string) (cancellation simulate.Cancellation, err error) {
	separatorIndex := strings.LastIndex(text, "@")
	cancellation.ID = text[:max(separatorIndex, 0)]
	timeErr := flagvalue.NewDuration(&cancellation.At).Set(text[separatorIndex+1:])
	if cancellation.ID == "" || timeErr != nil {
		return cancellation, errors.New("expected a request id and a time, such as r17@90s")
	}
	return cancellation, nil
}
