// What the largest measured fleet asks of Lambda, DynamoDB and SQS, beside their limits.
import type { LargeFleet } from '../parts/large-fleet.js';
import { bySize, type Results } from '../results.js';
import { isFifo, type Usage } from '../scene/aws/usage.js';
import { duration, kilobytes, NOT_MEASURED, type Row, table, whole } from './format.js';

const READ_UNITS_A_SECOND = 3000;
const WRITE_UNITS_A_SECOND = 1000;
const ITEM_BYTES = 400 * 1024;
const FIFO_REQUESTS_A_SECOND = 300;
const MESSAGE_BYTES = 2 ** 20;

const against = (limit: number, value: number, text = whole(value)): string =>
  value > limit ? `**${text}, over**` : text;

function eventsOf({ events, many }: LargeFleet): { label: string; milliseconds: number; usage: Usage }[] {
  return [
    { label: 'the first sweep and plan', ...events.first },
    { label: 'a quiet sweep', ...events.quiet },
    { label: 'a push to one Application', ...events.one },
    { label: `a push to ${whole(many)}`, ...events.many },
  ];
}

function section(render: (fleet: LargeFleet) => string): (results: Results) => string {
  return (results) => {
    const [size = 0, fleet] = bySize(results, 'large-fleet').at(-1) ?? [];
    return fleet ? `With ${whole(size)} Applications:\n\n${render(fleet)}` : NOT_MEASURED;
  };
}

/** A row for each event and each thing that it used. */
function rowsOf<T>(
  fleet: LargeFleet,
  of: (usage: Usage) => Record<string, T>,
  cells: (used: T, name: string) => Row,
): Row[] {
  return eventsOf(fleet).flatMap(({ label, usage }) =>
    Object.entries(of(usage))
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([name, used]) => [label, `\`${name}\``, ...cells(used, name)]),
  );
}

export const functionsTable = section((fleet) => {
  const events = eventsOf(fleet);
  const rows = Object.entries(fleet.functions).map(([name, { megabytes, timeoutSeconds }]) => [
    name,
    `${whole(fleet.peakMegabytes[name] ?? 0)} of ${whole(megabytes)} MB`,
    `${timeoutSeconds} s`,
    ...events.map(({ usage }) => {
      const used = usage.functions[name];
      if (!used) return '';
      const longest = against(timeoutSeconds, used.longestSeconds, duration(1000 * used.longestSeconds));
      return `${whole(used.invocations)}; ${longest}`;
    }),
  ]);
  const totals = ['until the queues are empty', '', '', ...events.map(({ milliseconds }) => duration(milliseconds))];
  return table(['function', 'peak memory', 'time-out', ...events.map(({ label }) => label)], [...rows, totals]);
});

export const partitionsTable = section((fleet) =>
  table(
    [
      'event',
      'partition key',
      'keys',
      'read units',
      'busiest second',
      'write units',
      'busiest second',
      'largest item',
      'at the limits',
    ],
    rowsOf(
      fleet,
      ({ partitions }) => partitions,
      ({ keys, read, write, largestItem }) => {
        const seconds = read.total / READ_UNITS_A_SECOND + write.total / WRITE_UNITS_A_SECOND;
        return [
          keys,
          read.total,
          against(READ_UNITS_A_SECOND, read.busiestSecond),
          write.total,
          against(WRITE_UNITS_A_SECOND, write.busiestSecond),
          against(ITEM_BYTES, largestItem, kilobytes(largestItem)),
          keys === 1 && seconds >= 1 ? duration(1000 * seconds) : '',
        ];
      },
    ),
  ),
);

export const queuesTable = section((fleet) =>
  table(
    ['event', 'queue', 'messages', 'requests', 'busiest second', 'largest message'],
    rowsOf(
      fleet,
      ({ queues }) => queues,
      ({ messages, requests, largestMessage }, queue) => [
        messages,
        requests.total,
        against(isFifo(queue) ? FIFO_REQUESTS_A_SECOND : Number.POSITIVE_INFINITY, requests.busiestSecond),
        against(MESSAGE_BYTES, largestMessage, kilobytes(largestMessage)),
      ],
    ),
  ),
);
