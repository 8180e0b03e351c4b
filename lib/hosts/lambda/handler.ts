// What every function shares: its logs, its metrics and the shape of its events.

import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { Metrics as EmbeddedMetrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { MiddlewareObj } from '@middy/core';
import middy from '@middy/core';
import type { APIGatewayProxyEvent, Context, LambdaFunctionURLEvent, LambdaFunctionURLResult } from 'aws-lambda';
import { withDeadline } from '../../common/deadline.js';
import { InputError } from '../../common/errors.js';
import { METRICS_NAMESPACE, SERVICE_NAME } from '../../common/names.js';
import type { Log, Metrics } from '../../common/ports.js';
import { DEFAULT_SETTINGS } from '../../common/settings.js';

/**
 * Sets the deadline at which calls end. middy's own time-out answers early and stops nothing, so the work would be
 * frozen, and go on during a later invocation with what it had read before.
 */
export function lambdaHandler<Event, Result>(
  { middleware }: Telemetry,
  handle: (event: Event, context: Context) => Promise<Result>,
): (event: Event, context: Context) => Promise<Result> {
  return middy<Event, Result>({ timeoutEarlyInMillis: 0 })
    .use(middleware)
    .handler((event, context) => withDeadline(context.getRemainingTimeInMillis(), () => handle(event, context)));
}

export interface Telemetry {
  log: Log;
  metrics: Metrics;
  /** Adds Lambda's request id to each log line, and publishes the metrics however the invocation ends. */
  middleware: MiddlewareObj[];
}

/** JSON log lines, and metrics in CloudWatch's embedded format. Both go to standard output and need no AWS call. */
export function lambdaTelemetry(): Telemetry {
  const installation = process.env.PATHGATE_INSTALLATION || DEFAULT_SETTINGS.installation;
  const logger = new Logger({ serviceName: SERVICE_NAME, persistentKeys: { installation } });
  const embedded = new EmbeddedMetrics({
    namespace: METRICS_NAMESPACE,
    serviceName: SERVICE_NAME,
    defaultDimensions: { installation },
  });
  // Powertools' own middleware warns whenever an invocation has recorded nothing.
  const publish = (): void => {
    if (embedded.hasStoredMetrics()) embedded.publishStoredMetrics();
  };

  return {
    log: {
      info: (message, fields = {}) => logger.info(message, fields),
      warn: (message, fields = {}) => logger.warn(message, fields),
      error: (message, fields = {}) => logger.error(message, fields),
    },
    metrics: {
      record(name, value) {
        embedded.addMetric(name, name.endsWith('Seconds') ? MetricUnit.Seconds : MetricUnit.Count, value);
      },
    },
    // An event holds a signature and a whole payload, so it is never logged.
    middleware: [
      injectLambdaContext(logger, { logEvent: false }) as MiddlewareObj,
      { after: publish, onError: publish },
    ],
  };
}

export function requiredVariable(name: string): string {
  const value = process.env[name];
  if (!value) throw new InputError(`${name} is not set. The Pathgate construct sets it: deploy the stack again.`);
  return value;
}

interface HttpRequest {
  method: string;
  headers: Record<string, string | undefined>;
  body: Buffer;
}

/** From a function URL or a REST API. Both take the same answer. */
export type HttpEvent = LambdaFunctionURLEvent | APIGatewayProxyEvent;

/** The body is the bytes that GitHub signed, whether or not Lambda encoded them on the way. */
export function requestOf(event: HttpEvent): HttpRequest {
  const headers = Object.entries(event.headers ?? {});
  return {
    method: 'httpMethod' in event ? event.httpMethod : event.requestContext.http.method,
    headers: Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value])),
    body: Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'),
  };
}

export function resultOf(response: { status: number; body: object }): LambdaFunctionURLResult {
  return {
    statusCode: response.status,
    headers: { 'content-type': 'application/json', 'x-content-type-options': 'nosniff' },
    body: JSON.stringify(response.body),
  };
}
