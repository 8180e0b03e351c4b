// Judges a template's alarms by what its functions have published. Time is counted in sweeps.

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const STATISTICS = {
  Sum: sum,
  Maximum: (values) => Math.max(...values),
  Minimum: (values) => Math.min(...values),
  Average: (values) => sum(values) / values.length,
  SampleCount: (values) => values.length,
};
const EXPRESSIONS = { SUM: STATISTICS.Sum, MAX: STATISTICS.Maximum, MIN: STATISTICS.Minimum };
const COMPARISONS = {
  GreaterThanOrEqualToThreshold: (value, threshold) => value >= threshold,
  GreaterThanThreshold: (value, threshold) => value > threshold,
  LessThanThreshold: (value, threshold) => value < threshold,
  LessThanOrEqualToThreshold: (value, threshold) => value <= threshold,
};

const keyOf = (namespace: string, name: string, dimensions: string[][]) =>
  JSON.stringify([namespace, name, dimensions.toSorted()]);

/** The values in a log record of the embedded metric format. */
const pointsIn = (record) =>
  (record._aws?.CloudWatchMetrics ?? []).flatMap(({ Namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((names) =>
      Metrics.map(({ Name }) => ({
        key: keyOf(
          Namespace,
          Name,
          names.map((name) => [name, record[name]]),
        ),
        values: [record[Name]].flat(),
      })),
    ),
  );

export function createAlarms(stack, sqs) {
  /** How far each function had come when each sweep began. */
  const marks = [];
  const mark = () =>
    new Map(Object.values(stack.functions).map((fn) => [fn, { log: fn.output().length, errors: fn.errors.length }]));

  function pointsBetween(from, to) {
    return [...to].flatMap(([fn, end]) => {
      const start = from?.get(fn) ?? { log: 0, errors: 0 };
      const lines = fn.output().slice(start.log, end.log).split('\n');
      const errors = keyOf('AWS/Lambda', 'Errors', [['FunctionName', fn.definition.FunctionName]]);
      return [
        ...lines.filter((line) => line.startsWith('{')).flatMap((line) => pointsIn(JSON.parse(line))),
        { key: errors, values: Array(end.errors - start.errors).fill(1) },
      ];
    });
  }

  /** A queue is taken as it is now, for every period. */
  async function statisticOf({ Namespace, MetricName, Dimensions = [] }, statistic: string, points) {
    if (Namespace === 'AWS/SQS' && MetricName === 'ApproximateNumberOfMessagesVisible')
      return Number((await sqs.attributesOf(Dimensions[0].Value)).ApproximateNumberOfMessages);
    if (Namespace.startsWith('AWS/') && `${Namespace} ${MetricName}` !== 'AWS/Lambda Errors')
      throw new Error(`The stand-in for AWS does not measure ${MetricName}.`);
    const wanted = keyOf(
      Namespace,
      MetricName,
      Dimensions.map(({ Name, Value }) => [Name, Value]),
    );
    const values = points.filter(({ key }) => key === wanted).flatMap((point) => point.values);
    return values.length > 0 ? STATISTICS[statistic](values) : undefined;
  }

  async function valueIn(alarm, points) {
    if (!alarm.Metrics) return statisticOf(alarm, alarm.Statistic, points);
    const { Expression } = alarm.Metrics.find(({ ReturnData }) => ReturnData);
    const [, how, ids] = /^(SUM|MAX|MIN)\(\[(.*)\]\)$/.exec(Expression) ?? [];
    if (!how) throw new Error(`The stand-in for AWS cannot work out ${Expression}.`);
    const parts = ids.split(', ').map((id) => alarm.Metrics.find(({ Id }) => Id === id).MetricStat);
    const values = await Promise.all(parts.map(({ Metric, Stat }) => statisticOf(Metric, Stat, points)));
    const present = values.filter((value) => value !== undefined);
    return present.length > 0 ? EXPRESSIONS[how](present) : undefined;
  }

  return {
    tick: () => void marks.push(mark()),
    /** `name` is the runbook's. The last period runs from the start of the last `sweepsPerPeriod` sweeps until now. */
    async fires(name: string, sweepsPerPeriod = 1): Promise<boolean> {
      const alarm = stack
        .resources('AWS::CloudWatch::Alarm')
        .find(({ AlarmName }) => AlarmName === `${stack.name}-${name}`);
      if (!alarm) throw new Error(`The stack has no alarm ${name}.`);
      const { EvaluationPeriods, DatapointsToAlarm = EvaluationPeriods, ComparisonOperator, Threshold } = alarm;
      const edges = [...marks, mark()];
      let breaches = 0;
      for (let back = 0; back < EvaluationPeriods; back++) {
        const end = marks.length - back * sweepsPerPeriod;
        const value = await valueIn(alarm, pointsBetween(edges[end - sweepsPerPeriod], edges[end] ?? []));
        const isMissing = value === undefined;
        if (isMissing ? alarm.TreatMissingData === 'breaching' : COMPARISONS[ComparisonOperator](value, Threshold))
          breaches++;
      }
      return breaches >= DatapointsToAlarm;
    },
  };
}
