package chat

import (
	"bytes"
	"time"
)

// DefaultStartTime returns the template clock at the start of a trace that has no dates.
func DefaultStartTime() time.Time { return defaultStartTime }

// ReadsClock reports whether the request's prompt may depend on its arrival time. The result is false if Encode would
// return an error for request before rendering.
func (e *Encoder) ReadsClock(request *Request) bool {
	if !request.isChat || request.rejection != nil || !e.HasLoadedModel() && e.loadModel() != nil {
		return false
	}
	if e.usesHarmony {
		return true
	}
	chatTemplate, err := e.selectTemplate(request)
	return err == nil && chatTemplate.readsClock
}

// PrintsTimeOfDay reports whether the request's prompt changes between two times of the same day.
func (e *Encoder) PrintsTimeOfDay(request *Request) bool {
	if !e.ReadsClock(request) {
		return false
	}
	var midnightRendering, afternoonRendering rendering
	midnightRequest, afternoonRequest := *request, *request
	midnightRequest.now = defaultStartTime
	afternoonRequest.now = defaultStartTime.Add(13*time.Hour + time.Minute + time.Second)
	return e.renderChat(&midnightRendering, &midnightRequest) == nil &&
		e.renderChat(&afternoonRendering, &afternoonRequest) == nil &&
		!bytes.Equal(midnightRendering.text, afternoonRendering.text)
}
