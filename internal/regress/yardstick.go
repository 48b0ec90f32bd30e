package regress

import (
	"cmp"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"jitlens/analysis"
)

const (
	// fewestSamples is what a function needs on each side to be part of the yardstick.
	fewestSamples = 10
	// fewestYardsticks is how many functions with tellingSamples on each side must agree for their
	// change to be called even.
	fewestYardsticks = 3
	tellingSamples   = 100
	// agreement is how many standard errors a steady function may lie from the others.
	agreement = 2.5
)

// vote is one function's opinion of how the share of an unchanged function changed.
type vote struct {
	id functionID
	estimate
	weight float64
}

func (c *comparison) wholes() amounts {
	return each(c.views, func(v *view) amount { return amountOf(v.application.Total) })
}

// selfCosts works for any function, warm or not.
func (c *comparison) selfCosts(id functionID) amounts {
	costs := make(amounts, len(c.views))
	for i, v := range c.views {
		costs[i] = amountOf(v.costs[id].self)
	}
	return costs
}

// chooseYardstick finds the steady functions: the largest group whose self costs kept in proportion.
func (c *comparison) chooseYardstick() {
	wholes := c.wholes()
	c.steady = map[functionID]bool{}
	var votes []vote
	for i := range c.functions {
		costs := c.selfCosts(functionID(i))
		if least := min(c.pooled(costs, 0).count, c.pooled(costs, 1).count); least >= fewestSamples {
			// With the root, many small functions can outvote one that is most of the program.
			votes = append(votes, vote{id: functionID(i), weight: math.Sqrt(least)})
		}
	}
	c.yardstick = wholes
	for range 2 { // The first yardstick only serves to learn the noise by.
		estimates := make([]estimate, len(votes))
		for i, v := range votes {
			estimates[i] = c.estimate(c.selfCosts(v.id), c.yardstick)
		}
		c.learnVariation(estimates)
		for i, v := range votes {
			votes[i].estimate = c.estimate(c.selfCosts(v.id), c.yardstick)
		}
		c.elect(votes, wholes)
	}
}

// mostAgreed returns the opinion that the most weight agrees with, and that weight.
func mostAgreed(votes []vote) (change, most float64) {
	// A sweep passes where each vote starts to agree, its own opinion, and where it ceases to.
	type point struct {
		at, weight float64
		opinion    bool
	}
	points := make([]point, 0, 3*len(votes))
	for _, v := range votes {
		reach := agreement * v.logError
		points = append(points, point{at: v.logGrowth - reach, weight: v.weight}, point{at: v.logGrowth, opinion: true}, point{at: v.logGrowth + reach, weight: -v.weight})
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	var weight float64
	for _, p := range points {
		if weight += p.weight; p.opinion && weight > most {
			change, most = p.at, weight
		}
	}
	return change, most
}

func (c *comparison) elect(votes []vote, wholes amounts) {
	agreeing := func(change float64) (group []vote, weight float64) {
		for _, v := range votes {
			if math.Abs(v.logGrowth-change) <= agreement*v.logError {
				group, weight = append(group, v), weight+v.weight
			}
		}
		return group, weight
	}
	change, most := mostAgreed(votes)
	// Where a fair part of the program costs what it did, the machine has not changed.
	sameMachine := -c.perWork(c.yardstick).logGrowth
	if _, weight := agreeing(sameMachine); weight >= most/3 {
		change = sameMachine
	}
	group, _ := agreeing(change)
	for round := 0; round < 5 && len(group) > 0; round++ {
		var sum, weights float64
		for _, v := range group {
			sum, weights = sum+v.weight*v.logGrowth, weights+v.weight
		}
		if next, _ := agreeing(sum / weights); len(next) > 0 {
			group = next
		}
	}
	clear(c.steady)
	c.yardstick, c.yardsticks = make(amounts, len(c.views)), 0
	for _, v := range group {
		costs := c.selfCosts(v.id)
		c.steady[v.id], c.yardstick = true, c.yardstick.plus(1, costs)
		if v.weight >= math.Sqrt(tellingSamples) {
			c.yardsticks++
		}
	}
	if slices.ContainsFunc(c.yardstick, func(a amount) bool { return a.weight == 0 }) {
		clear(c.steady)
		c.yardstick, c.yardsticks = wholes, 0
	}
}

// work returns each run's work, as the samples that it would take the base.
func (c *comparison) work() amounts {
	var price float64
	for _, v := range c.sides[0] {
		price += float64(v.application.Total.Weight) / v.run.Work() / float64(len(c.sides[0]))
	}
	return each(c.views, func(v *view) amount {
		weight, whole := price*v.run.Work(), amountOf(v.application.Total)
		return amount{weight * whole.count / whole.weight, weight}
	})
}

// useWork makes each run's work its yardstick, so that costs are taken as they are.
func (c *comparison) useWork() { c.steady, c.yardstick = nil, c.work() }

func (c *comparison) perWork(costs amounts) estimate {
	absolute := *c
	absolute.useWork()
	return absolute.estimate(costs, absolute.yardstick)
}

// evenChange returns the change that the steady functions share, if it is clear and past the threshold.
func (c *comparison) evenChange() *Interval {
	steady, whole := c.perWork(c.yardstick), c.perWork(c.wholes())
	growth := steady.growth()
	// In runs of a fixed length, the steady functions lose whatever time a regression takes.
	agrees := c.views[0].run.Ops != 0 || percentOf(whole.logGrowth)/growth.Value > 0.5
	if agrees && growth.Low*growth.High > 0 && math.Abs(growth.Value) >= c.opts.Threshold && steady.ranksAgree() {
		return growth
	}
	return nil
}

// sizeOfNew returns the cost of the new side over that of the base.
func (c *comparison) sizeOfNew() float64 {
	ratios := c.estimate(c.wholes(), c.yardstick).ratios
	return stats.Mean(ratios[1]) / stats.Mean(ratios[0])
}

func (c *comparison) isSteady(v *view) func(analysis.Sample) bool {
	return func(s analysis.Sample) bool { return c.steady[v.owners[s.Stack]] }
}
