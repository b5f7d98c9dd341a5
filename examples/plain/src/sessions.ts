import { Injectable } from '@nestjs/common';
import { Cron, CronExpression } from '@nestjs/schedule';
import { writeFile } from 'node:fs/promises';

@Injectable()
export class Sessions {
  @Cron(CronExpression.EVERY_HOUR)
  async purge(): Promise<void> {
    await writeFile('sessions.json', '[]');
  }
}
