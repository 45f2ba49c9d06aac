// Entries as rows of numbers. A request may have many thousands of plain values, of which a response asks for
// few, and an object for each would cost the collector more than all else that masking does with it.

import type { Holder } from '../formats/request.js';
import { LeadPlace, type Leads } from './places/leads.js';

const Column = { codeEnd: 0, item: 1, holder: 2, leads: 3, offset: 4, after: 5, depth: 6, count: 7 } as const;
const HOLDERS: readonly Holder[] = ['user', 'tool', 'call', 'assistant', 'system'];
/** In the column `after`, at the end of a text. */
const NO_UNIT = -1;
const ROWS_PER_PAGE = 1024;
const FIRST_ROWS = 2;

/** All that sets a plain entry apart. */
export interface Row {
  /** Of its value, among the known ones. */
  item: number;
  holder: Holder;
  /** Undefined for a value that is the same in every place. */
  place: LeadPlace | undefined;
}

const startOf = (position: number): number => (position % ROWS_PER_PAGE) * Column.count;

/** Every entry has a row, at its position. One that is an object from the start has only the end of its code. */
export class EntryRows {
  size = 0;
  private readonly pages: Int32Array[] = [];
  /** The column `leads` has an index here, plus one. */
  private readonly leads: Leads[] = [];

  /** `codeEnd` is a hash of the end of the entry's code. */
  add(codeEnd: number): void {
    const index = Math.floor(this.size / ROWS_PER_PAGE);
    const start = startOf(this.size++);
    if (index === this.pages.length)
      this.pages.push(new Int32Array((index === 0 ? FIRST_ROWS : ROWS_PER_PAGE) * Column.count));
    else if (start === this.pages[index]!.length) {
      const grown = new Int32Array(8 * start);
      grown.set(this.pages[index]!);
      this.pages[index] = grown;
    }
    this.pages[index]![start + Column.codeEnd] = codeEnd;
  }

  /** Completes the latest row. */
  fill(item: number, holder: Holder, place: LeadPlace | undefined): void {
    const page = this.pageOf(this.size - 1);
    const start = startOf(this.size - 1);
    page[start + Column.item] = item;
    page[start + Column.holder] = HOLDERS.indexOf(holder);
    if (place === undefined) return;
    if (this.leads.at(-1) !== place.leads) this.leads.push(place.leads);
    page[start + Column.leads] = this.leads.length;
    page[start + Column.offset] = place.offset;
    page[start + Column.after] = place.after === '' ? NO_UNIT : place.after.charCodeAt(0);
    page[start + Column.depth] = place.depth;
  }

  codeEndAt(position: number): number {
    return this.read(position, Column.codeEnd);
  }

  at(position: number): Row {
    const read = (column: number): number => this.read(position, column);
    const leads = read(Column.leads) === 0 ? undefined : this.leads[read(Column.leads) - 1];
    const after = read(Column.after) === NO_UNIT ? '' : String.fromCharCode(read(Column.after));
    return {
      item: read(Column.item),
      holder: HOLDERS[read(Column.holder)]!,
      place: leads && new LeadPlace(leads, read(Column.offset), after, read(Column.depth)),
    };
  }

  private read(position: number, column: number): number {
    return this.pageOf(position)[startOf(position) + column]!;
  }

  private pageOf(position: number): Int32Array {
    return this.pages[Math.floor(position / ROWS_PER_PAGE)]!;
  }
}
