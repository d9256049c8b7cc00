package engine

import "slices"

// numTokensPerSample is the number of tokens that a request generates in a step that samples a token for the request.
const numTokensPerSample = 1

// markInFlight records that the executor has started one step of output. Under asynchronous scheduling, markInFlight
// adds the output placeholders that the next schedule call needs.
func (s *scheduler) markInFlight(output *SchedulerOutput) {
	s.inFlightOutput = output
	if !s.AsyncScheduling {
		return
	}
	for i, scheduled := range output.Requests {
		scheduled.Request.isInFlight = true
		if output.Work[i].SamplesToken {
			scheduled.Request.numOutputPlaceholders += numTokensPerSample
		}
	}
}

// update applies an execution that has ended, and returns the requests that finished. The method corresponds to vLLM's
// update_from_output.
func (s *scheduler) update(result *execution) []*Request {
	output := result.output
	if !result.isFastForward {
		if s.Connector != nil {
			s.Connector.OnStepEnd(result.endMicros, output)
		}
		if s.OnTokensComputed != nil {
			for i, work := range output.Work {
				s.OnTokensComputed(output.Requests[i].Request, work.ContextTokens, work.ContextTokens+work.Tokens)
			}
		}
	}
	s.appendSampledTokens(result)
	s.finishRequests()
	s.inFlightOutput, output.preemptedRequests = nil, output.preemptedRequests[:0]
	return s.finishedRequests
}

// appendSampledTokens appends the tokens of result to each request that sampled, even if the request has since been
// preempted, and records the inter-token latencies.
func (s *scheduler) appendSampledTokens(result *execution) {
	s.finishedRequests, s.firstTokenRequests = s.finishedRequests[:0], s.firstTokenRequests[:0]
	output, latencies := result.output, &s.stats.InterTokenLatencies
	firstEndMicros := result.stepStartMicros(1)
	numMeasuredRequests := s.updateDecodeBatch(result)
	var numConsecutiveDecodes int64 // the measured requests that also sampled in the directly preceding step
	for i, scheduled := range output.Requests {
		r := scheduled.Request
		r.isInFlight = false
		if !output.Work[i].SamplesToken {
			continue
		}
		// The schedule call for the next step has cached the full blocks of r, unless that call skipped r. A preempted
		// request has no blocks.
		if s.AsyncScheduling && !result.isFastForward && r.numComputedTokens > 0 {
			s.KVCache.CacheBlocks(&r.blockTable, r.numTokens)
		}
		switch {
		case !r.hasOutputTokens():
			r.FirstTokenMicros = firstEndMicros
			if !r.isAborted {
				s.firstTokenRequests = append(s.firstTokenRequests, r)
			}
		case !r.IsMeasured:
		case r.lastTokenMicros == result.startMicros:
			numConsecutiveDecodes++
		default:
			latencies.addSamples(firstEndMicros-r.lastTokenMicros, 1)
		}
		if r.IsMeasured {
			numMeasuredRequests++
		}
		isStopped := r.appendOutputTokens(result.numSteps*numTokensPerSample, result.endMicros)
		if isStopped && !r.isAborted {
			s.finishedRequests = append(s.finishedRequests, r)
		}
	}
	latencies.addSamples(firstEndMicros-result.startMicros, numConsecutiveDecodes)
	result.visitLaterSteps(func(stepMicros, numSteps int64) {
		latencies.addSamples(stepMicros, numSteps*numMeasuredRequests)
	})
}

// finishRequests frees or pins the blocks of the finished requests, in the order of the output.
func (s *scheduler) finishRequests() {
	if len(s.finishedRequests) == 0 {
		return
	}
	for _, r := range s.finishedRequests {
		delayFree := s.notifyRequestFinished(r)
		if delayFree {
			r.status = statusPinned
			s.numPinnedRequests++
		} else {
			r.status = statusFinished
			s.KVCache.Free(&r.blockTable)
		}
	}
	s.running = slices.DeleteFunc(s.running, func(r *Request) bool { return r.status != statusRunning })
	s.numUnfinishedRequests -= len(s.finishedRequests)
	s.isSteadyState = false
}

func (s *scheduler) notifyRequestFinished(r *Request) (delayFree bool) {
	if s.Connector == nil {
		return false
	}
	delayFree = s.Connector.OnRequestFinished(r)
	s.stateIndices.freeIndex(r.stateIndex)
	return delayFree
}
