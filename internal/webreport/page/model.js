// The tree of stacks, and its costs under the current filter.

/** A Cost for each of many things. */
class Costs {
  /** @param {number} length */
  constructor(length) {
    this.count = new Float64Array(length);
    this.weight = new Float64Array(length);
    this.base = new Float64Array(length);
  }

  /** @param {number} i @param {Costs} from @param {number} j */
  add(i, from, j) {
    this.count[i] += from.count[j];
    this.weight[i] += from.weight[j];
    this.base[i] += from.base[j];
  }

  /** @param {number} i @returns {Cost} */
  at(i) {
    return { count: this.count[i], weight: this.weight[i], base: this.base[i] };
  }
}

export class Model {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    const { kind, up } = data.nodes;
    this.size = kind.length;
    this.parent = new Int32Array(this.size);
    this.function = new Int32Array(this.size);
    // 0 ends a list, since the root is nobody's child.
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      const parent = (this.parent[node] = node - up[node]);
      this.function[node] = data.kinds.function[kind[node]];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.outermost = this.findOutermost();
    this.self = this.total = new Costs(0);
    /** @type {(thread: number) => boolean} */
    this.takesThread = () => true;
    /** The first bucket of time that is taken, and the one after the last. */
    this.span = [0, Infinity];
  }

  /** Marks the nodes that have no caller of the same function, so that recursion counts once. */
  findOutermost() {
    const outermost = new Uint8Array(this.size);
    const active = new Int32Array(this.data.functions.length);
    for (let node = this.firstChild[0]; node; ) {
      outermost[node] = +(active[this.function[node]]++ === 0);
      let next = this.firstChild[node];
      for (; !next && node; node = this.parent[node]) {
        active[this.function[node]]--;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return outermost;
  }

  /** @param {number} node */
  tier(node) {
    return this.data.kinds.tier[this.data.nodes.kind[node]];
  }

  /** @param {number} node */
  inlined(node) {
    return this.data.kinds.inlined[this.data.nodes.kind[node]] === 1;
  }

  /** Adds up the samples that pass the filter. */
  update() {
    const { node, thread, bucket, count, weight, base } = this.data.samples;
    this.self = new Costs(this.size);
    for (let i = 0; i < node.length; i++) {
      if (bucket[i] < this.span[0] || bucket[i] >= this.span[1] || !this.takesThread(thread[i])) continue;
      this.self.count[node[i]] += count[i];
      (base[i] ? this.self.base : this.self.weight)[node[i]] += weight[i];
    }
    this.total = new Costs(this.size);
    for (let n = this.size - 1; n > 0; n--) {
      this.total.add(n, this.self, n);
      this.total.add(this.parent[n], this.total, n);
    }
  }

  /** Returns the cost of each function that has any, with its self cost split by tier. */
  methods() {
    const { functions, tiers } = this.data;
    const self = new Costs(functions.length);
    const total = new Costs(functions.length);
    const byTier = new Float64Array(functions.length * tiers.length);
    for (let node = 1; node < this.size; node++) {
      const f = this.function[node];
      if (this.outermost[node]) total.add(f, this.total, node);
      if (!this.self.count[node]) continue;
      self.add(f, this.self, node);
      byTier[f * tiers.length + this.tier(node)] += this.self.count[node];
    }
    return functions
      .map((name, id) => ({ id, name, self: self.at(id), total: total.at(id), tiers: byTier.subarray(id * tiers.length, (id + 1) * tiers.length) }))
      .filter((method) => method.total.count > 0);
  }

  /**
   * Returns the cost of the stacks that hold a matching function.
   * @param {boolean[]} matches
   */
  matched(matches) {
    const below = new Uint8Array(this.size);
    const cost = new Costs(1);
    for (let node = 1; node < this.size; node++) {
      below[node] = below[this.parent[node]] || +matches[this.function[node]];
      if (below[node]) cost.add(0, this.self, node);
    }
    return cost.at(0);
  }

  /** Returns, for each tier, the chosen threads' samples in each bucket of time. */
  tiersOverTime() {
    const { node, thread, bucket, count } = this.data.samples;
    const series = this.data.tiers.map(() => new Array(this.data.timeline?.buckets).fill(0));
    for (let i = 0; i < node.length; i++) {
      if (this.takesThread(thread[i])) series[this.tier(node[i])][bucket[i]] += count[i];
    }
    return series;
  }
}
