package main

import (
	"errors"
	"strconv"
	"time"
)

// parseDuration reads a time with a unit, or a plain number of seconds.
func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

// durationFlag is a length of time.
type durationFlag struct{ duration *time.Duration }

func (f durationFlag) Type() string { return "time" }

func (f durationFlag) String() string {
	if *f.duration == 0 {
		return ""
	}
	return f.duration.String()
}

func (f durationFlag) Set(text string) (err error) {
	if *f.duration, err = parseDuration(text); err != nil || *f.duration < 0 {
		return errors.New("want a length of time, such as 30s or 2m")
	}
	return nil
}
