// The page's data, as the Go package writes it.

/// <reference types="uplot" />

type Data = Header & Tables;

interface Header {
  facts: string[];
  notes: string[];
  tiers: string[];
  functions: string[];
  threads: { name: string; pool: string }[];
  /** A kind is one function in one tier, inlined or not. */
  kinds: { function: number[]; tier: number[]; inlined: number[] };
  timeline: { from: number; step: number; buckets: number } | null;
  compilations: Compilation[];
  verdict: { kind: string; text: string } | null;
}

interface Tables {
  /** The tree of stacks. Node 0 is the root, and each other node's parent lies `up` nodes before it. */
  nodes: { kind: Int32Array; up: Int32Array };
  /** A sample with `base` set belongs to the base side of a comparison. */
  samples: { node: Int32Array; thread: Int32Array; bucket: Int32Array; count: Float64Array; weight: Float64Array; base: Int32Array };
}

interface Compilation {
  /** -1 for a function without samples. */
  function: number;
  tier: number;
  level: number;
  id: number;
  osr: number;
  size: number;
  loaded: number;
  /** 0 for code that outlived the recording. */
  unloaded: number;
}

interface Listing {
  notes: string[];
  source: Row[];
  bytecode: Row[];
  assembly: Row[];
}

/** A heading has only its text. Rows with the same `line` belong together. */
interface Row {
  heading?: boolean;
  at?: string;
  text: string;
  note?: string;
  line?: number;
  self?: number;
  total?: number;
}

/** Numbers of samples, their weight, and in a comparison the weight on the base side. */
interface Cost {
  count: number;
  weight: number;
  base: number;
}
