package webreport

import (
	"math"
	"slices"
	"time"

	"jitlens/analysis"
	"jitlens/internal/stacktree"
	"jitlens/recording"
)

// pageData is the Data of page/types.d.ts, which explains its fields.
type pageData struct {
	Facts     []string `json:"facts"`
	Notes     []string `json:"notes"`
	Tiers     []string `json:"tiers"`
	Functions []string `json:"functions"`
	Threads   []thread `json:"threads"`
	Kinds     struct {
		Function []int32 `json:"function"`
		Tier     []int32 `json:"tier"`
		Inlined  []int32 `json:"inlined"`
	} `json:"kinds"`
	Nodes struct {
		Kind []int32 `json:"kind"`
		Up   []int32 `json:"up"`
	} `json:"nodes"`
	Samples struct {
		Node   []int32 `json:"node"`
		Thread []int32 `json:"thread"`
		Bucket []int32 `json:"bucket"`
		Count  []int64 `json:"count"`
		Weight []int64 `json:"weight"`
		Base   []int32 `json:"base"`
	} `json:"samples"`
	Timeline     *timeline     `json:"timeline"`
	Compilations []compilation `json:"compilations"`
	Verdict      *verdict      `json:"verdict"`
}

type thread struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
}

type timeline struct {
	From    float64 `json:"from"`
	Step    float64 `json:"step"`
	Buckets int32   `json:"buckets"`
}

type compilation struct {
	Function int32   `json:"function"`
	Tier     int32   `json:"tier"`
	Level    int32   `json:"level"`
	ID       int32   `json:"id"`
	OSR      int32   `json:"osr"`
	Size     uint32  `json:"size"`
	Loaded   float64 `json:"loaded"`
	Unloaded float64 `json:"unloaded"`
}

type verdict struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// builder merges the stacks of one or more profiles, matching functions by their system names.
type builder struct {
	pageData
	// physical leaves inlined frames out.
	physical bool

	functions map[string]int32
	threads   map[string]int32
	kinds     map[kindKey]int32
	rows      map[rowKey]int
	// calls is Nodes without the root, so its indexes are one less.
	calls stacktree.Tree
}

type kindKey struct {
	function int32
	tier     analysis.Tier
	inlined  bool
}

type rowKey struct {
	node, thread, bucket int32
	base                 bool
}

func newBuilder() *builder {
	b := &builder{
		functions: map[string]int32{}, threads: map[string]int32{}, kinds: map[kindKey]int32{},
		rows: map[rowKey]int{},
	}
	b.Nodes.Kind, b.Nodes.Up = []int32{0}, []int32{0}
	b.Notes, b.Compilations = []string{}, []compilation{}
	for tier := range analysis.Tier(analysis.Tiers) {
		b.Tiers = append(b.Tiers, tier.String())
	}
	return b
}

// number returns the number of a key, after calling add if the key is new and so gets next.
func number[K comparable, N int | int32](numbers map[K]N, key K, next int, add func()) N {
	n, ok := numbers[key]
	if !ok {
		n = N(next)
		numbers[key] = n
		add()
	}
	return n
}

func bit(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func (b *builder) kind(at analysis.Position) int32 {
	function := number(b.functions, at.Function.SystemName, len(b.Functions), func() { b.Functions = append(b.Functions, at.Function.Name) })
	k := &b.Kinds
	return number(b.kinds, kindKey{function, at.Tier, at.Inlined}, len(k.Function), func() {
		k.Function, k.Tier, k.Inlined = append(k.Function, function), append(k.Tier, int32(at.Tier)), append(k.Inlined, bit(at.Inlined))
	})
}

// addStacks returns the node of each of the profile's stacks.
func (b *builder) addStacks(p *analysis.Profile) []int32 {
	nodeOf, kindsOf := make([]int32, len(p.Recording.Stacks)), make([][]int32, len(p.Recording.Frames))
	n := &b.Nodes
	p.Walk(func(stack analysis.Node) {
		if kindsOf[stack.Frame] == nil {
			for _, at := range slices.Backward(p.Positions(stack.Frame)) {
				if !at.Inlined || !b.physical {
					kindsOf[stack.Frame] = append(kindsOf[stack.Frame], b.kind(at))
				}
			}
		}
		var node int32
		if caller := p.Recording.Stacks[stack.Stack].Caller; caller != recording.None {
			node = nodeOf[caller]
		}
		for _, kind := range kindsOf[stack.Frame] {
			caller := node
			if node = b.calls.Add(kind, caller-1) + 1; int(node) == len(n.Kind) {
				n.Kind, n.Up = append(n.Kind, kind), append(n.Up, node-caller)
			}
		}
		nodeOf[stack.Stack] = node
	}, func(analysis.Node) {})
	return nodeOf
}

func (b *builder) addSample(key rowKey, threadName string, cost analysis.Cost) {
	key.thread = number(b.threads, threadName, len(b.Threads), func() { b.Threads = append(b.Threads, thread{threadName, analysis.Pool(threadName)}) })
	s := &b.Samples
	row := number(b.rows, key, len(s.Node), func() {
		s.Node, s.Thread, s.Bucket = append(s.Node, key.node), append(s.Thread, key.thread), append(s.Bucket, key.bucket)
		s.Count, s.Weight, s.Base = append(s.Count, 0), append(s.Weight, 0), append(s.Base, bit(key.base))
	})
	s.Count[row] += cost.Count
	s.Weight[row] += cost.Weight
}

// addCompilations comes after the stacks, which decide what functions there are.
func (b *builder) addCompilations(p *analysis.Profile) {
	inSeconds := func(d time.Duration) float64 { return math.Ceil(d.Seconds()*1e3) / 1e3 }
	for i := range p.Recording.Code {
		code := &p.Recording.Code[i]
		if code.Kind != recording.CodeCompiled {
			continue
		}
		function, sampled := b.functions[p.CodeFunction(int32(i)).SystemName]
		if !sampled {
			function = recording.None
		}
		entry := compilation{
			function, int32(analysis.CodeTier(code)), int32(code.Level), code.CompileID, int32(code.OSR), code.Size,
			inSeconds(code.Loaded), inSeconds(code.Unloaded),
		}
		if code.Coarse {
			entry.Loaded = -1 // It was only reported at the attach.
		}
		b.Compilations = append(b.Compilations, entry)
	}
}
