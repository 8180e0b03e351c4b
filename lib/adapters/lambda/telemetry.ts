import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { Metrics as EmbeddedMetrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { MiddlewareObj } from '@middy/core';
import { METRICS_NAMESPACE, SERVICE_NAME } from '../../core/installation/resource-names.js';
import type { Log, Metrics } from '../../core/ports.js';
import { DEFAULT_SETTINGS } from '../../core/settings.js';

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
