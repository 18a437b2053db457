// The stacks, and the tree of frames over them. The tree grows only where it is
// looked at, so a view costs what is visible and not what the profile holds.
'use strict';

/**
 * Pack and PackedGraph are described in pack.go.
 * @typedef {{Name: string, Unit: string}} Column
 * @typedef {{name: string, columns: Column[], drawn: number, replicas: string[], stacks: number[]}} PackedGraph
 * @typedef {{texts: string[], sites: number[], graphs: PackedGraph[], changes?: Record<string, number>, swatches?: {Label: string, Colour: string}[]}} Pack
 */

/**
 * A Frame is a function under one chain of callers, or of callees when inverted.
 * @typedef {object} Frame
 * @property {string} name
 * @property {boolean} named
 * @property {Frame | null} parent
 * @property {number} depth 0 for the root
 * @property {Int32Array} stacks those that pass through it
 * @property {number} total
 * @property {Frame[]} [children]
 */

/**
 * @param {string} base64
 * @returns {Promise<Pack>}
 */
function unpack(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

/** Stacks holds one trace type in flat arrays. Stack i is sites[starts[i]] up to sites[starts[i + 1]], root first. */
class Stacks {
  /**
   * @param {Pack} pack
   * @param {PackedGraph} graph
   */
  constructor(pack, graph) {
    this.pack = pack;
    this.graph = graph;
    const packed = graph.stacks, columns = graph.columns.length;
    let count = 0, length = 0;
    for (let at = 0; at < packed.length; at += 3 + packed[at + 2] + columns, count++) length += packed[at + 1] + packed[at + 2];
    this.count = count;
    this.starts = new Int32Array(count + 1);
    this.sites = new Int32Array(length);
    this.replicas = new Int32Array(count);
    this.values = graph.columns.map(() => new Float64Array(count));
    for (let i = 0, at = 0, end = 0; i < count; i++) {
      this.replicas[i] = packed[at++];
      const shared = packed[at++], own = packed[at++];
      for (let k = 0; k < shared; k++) this.sites[end++] = this.sites[this.starts[i - 1] + k];
      for (let k = 0; k < own; k++) this.sites[end++] = packed[at++];
      for (const column of this.values) column[i] = packed[at++];
      this.starts[i + 1] = end;
    }
  }

  /** @param {number} site */
  describe(site) {
    const {texts, sites} = this.pack;
    return {name: texts[sites[4 * site]], full: texts[sites[4 * site + 1]], file: texts[sites[4 * site + 2]], line: sites[4 * site + 3]};
  }
}

/** A Tree is one view of the stacks. */
class Tree {
  /**
   * @param {Stacks} all
   * @param {number} column the one that gives widths; a diff adds its two
   * @param {number} replica -1 for all
   * @param {boolean} inverted
   */
  constructor(all, column, replica, inverted) {
    this.all = all;
    this.inverted = inverted;
    this.unit = all.graph.columns[column].Unit;
    this.weights = all.pack.changes ? all.values[0].map((base, i) => base + all.values[1][i]) : all.values[column];
    const stacks = new Int32Array(all.count).map((_, i) => i).filter(i => replica < 0 || all.replicas[i] === replica);
    /** @type {Frame} */
    this.root = {name: 'all', named: true, parent: null, depth: 0, stacks, total: sum(this.weights, stacks)};
    /** @type {Set<string> | null} the names that the search found */
    this.found = null;
    /** 1 for each stack that has such a name */
    this.hits = new Uint8Array(all.count);
  }

  /**
   * Returns a stack's site at a depth from 1 on, or -1 past its end.
   * @param {number} stack
   * @param {number} depth
   */
  site(stack, depth) {
    const start = this.all.starts[stack], end = this.all.starts[stack + 1];
    return depth > end - start ? -1 : this.all.sites[this.inverted ? end - depth : start + depth - 1];
  }

  /**
   * Returns the children that have weight: by name or, when inverted, heaviest first.
   * @param {Frame} frame
   */
  children(frame) {
    if (frame.children) return frame.children;
    const {sites} = this.all.pack, depth = frame.depth + 1;
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const stack of frame.stacks) {
      const site = this.site(stack, depth);
      if (site < 0) continue;
      const group = groups.get(sites[4 * site]);
      if (group) group.push(stack);
      else groups.set(sites[4 * site], [stack]);
    }
    /** @type {Frame[]} */
    const children = [];
    for (const group of groups.values()) {
      const stacks = group.length === frame.stacks.length ? frame.stacks : new Int32Array(group);
      const {name, full} = this.all.describe(this.site(group[0], depth)), total = sum(this.weights, stacks);
      if (total > 0) children.push({name, named: full !== '', parent: frame, depth, stacks, total});
    }
    return frame.children = children.sort((a, b) => (this.inverted && b.total - a.total) || (a.name < b.name ? -1 : 1));
  }

  /**
   * Returns the stacks in which the frame's function was itself running.
   * @param {Frame} frame
   */
  own(frame) {
    return frame.stacks.filter(stack => this.inverted ? frame.depth === 1 : this.site(stack, frame.depth + 1) < 0);
  }

  /**
   * Marks the names that match, and returns their weight. A stack counts once, however many of its frames match.
   * @param {RegExp | null} pattern
   */
  search(pattern) {
    this.found = null;
    if (!pattern) return 0;
    const {starts, sites, pack} = this.all, found = this.found = new Set();
    const matches = new Uint8Array(pack.sites.length / 4).map((_, site) => {
      const name = pack.texts[pack.sites[4 * site]];
      if (pattern.test(name)) found.add(name);
      return Number(found.has(name));
    });
    for (const stack of this.root.stacks) {
      let hit = 0;
      for (let at = starts[stack]; at < starts[stack + 1] && !hit; at++) hit = matches[sites[at]];
      this.hits[stack] = hit;
    }
    return this.matched(this.root);
  }

  /** @param {Frame} frame */
  matched(frame) {
    return sum(this.weights, frame.stacks.filter(stack => this.hits[stack]));
  }

  /**
   * Returns how a frame of a diff changed.
   * @param {Frame} frame
   */
  change(frame) {
    const {pack, values} = this.all;
    return pack.changes && pack.swatches?.[pack.changes[values.map(column => sum(column, frame.stacks)).join(' ')]];
  }
}

/**
 * @param {Float64Array} values
 * @param {Int32Array} stacks
 */
function sum(values, stacks) {
  let total = 0;
  for (let i = 0; i < stacks.length; i++) total += values[stacks[i]];
  return total;
}
