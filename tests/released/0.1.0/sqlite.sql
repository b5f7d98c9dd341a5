CREATE TABLE cron_lease (
	name VARCHAR(256) NOT NULL, 
	owner VARCHAR(256) NOT NULL, 
	acquired DATETIME DEFAULT CURRENT_TIMESTAMP NOT NULL, 
	expires DATETIME NOT NULL, 
	CONSTRAINT "PK_a12c181c2b26f33be13d55a15af" PRIMARY KEY (name)
);
INSERT INTO "cron_lease" VALUES('pay_out','all:80c61664-4c7c-4d6a-90e4-0a86315f4cc1:6fafac58-67a1-432e-b96c-667076c837ec','2027-01-04 17:03:26.511000','2027-01-04 17:04:26.511000');
CREATE TABLE cronctl_audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	"before" TEXT, 
	"after" TEXT, 
	reason TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "cronctl_audit" VALUES(1,'2027-01-04 17:03:10.054000','ops@bastion','db upgrade','cronctl''s tables',NULL,'revision 0002',NULL);
INSERT INTO "cronctl_audit" VALUES(2,'2027-01-04 17:03:17.572000','ops@bastion','lifecycle replay','organizations 2: bill for 2027-01-04','stamp 2027-01-05','stamp 2027-01-05; billed 1','fixed rounding');
INSERT INTO "cronctl_audit" VALUES(3,'2027-01-04 17:03:17.583000','ops@bastion','lifecycle replay','organizations 2: bill for 2027-01-05','stamp 2027-01-05','stamp 2027-01-05; billed 1','fixed rounding');
INSERT INTO "cronctl_audit" VALUES(4,'2027-01-04 17:03:18.079000','ops@bastion','lifecycle replay','organizations 1: billing_day','2027-01-04','2027-01-03','a failed import was repaired');
INSERT INTO "cronctl_audit" VALUES(5,'2027-01-04 17:03:18.481000','ops@bastion','lifecycle resend','subscriptions 1207: stage','last_day','opened','the email bounced');
INSERT INTO "cronctl_audit" VALUES(6,'2027-01-04 17:03:19.071000','ops@bastion','switch disable','Mail','on','off','testing');
INSERT INTO "cronctl_audit" VALUES(7,'2027-01-04 17:03:19.663000','ops@bastion','switch enable','Mail','off','on','tested');
INSERT INTO "cronctl_audit" VALUES(8,'2027-01-04 17:03:20.201000','ops@bastion','switch disable','Reports','on','off, review at 2027-01-04T19:03:20+00:00','Zürich''s bank is down');
INSERT INTO "cronctl_audit" VALUES(9,'2027-01-04 17:03:20.885000','ops@bastion','switch disable','job backup','on','off','the disk is full');
INSERT INTO "cronctl_audit" VALUES(10,'2027-01-04 17:03:25.329000','ops@bastion','lease release','pay_out','live, owner all:77f39fdc-a615-43cb-9f18-9722b7a7627d:c5958d34-652c-4a1a-9556-fda3c7f7b10a, expires 2027-01-04T17:04:23+00:00','released','its machine is gone');
CREATE TABLE cronctl_job (
	name VARCHAR(256) NOT NULL, 
	kind TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	flag TEXT, 
	lane TEXT NOT NULL, 
	schedule TEXT, 
	timezone TEXT NOT NULL, 
	spread INTEGER NOT NULL, 
	timeout FLOAT, 
	disabled_by_environment BOOLEAN NOT NULL, 
	since DATETIME NOT NULL, 
	last_tick DATETIME, 
	last_verdict TEXT, 
	fence BIGINT NOT NULL, 
	owner TEXT, 
	last_outcome TEXT, 
	last_finished DATETIME, 
	failures BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "cronctl_job" VALUES('report','scheduler','worker','Reports','default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:11.002000',NULL,NULL,1,NULL,'failed','2027-01-04 17:03:11.096000',1);
INSERT INTO "cronctl_job" VALUES('export','scheduler','api','Reports','default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:12.228000',NULL,NULL,1,NULL,'partial','2027-01-04 17:03:12.340000',1);
INSERT INTO "cronctl_job" VALUES('mail','scheduler','worker','Mail','default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:19.656000',NULL,NULL,1,NULL,'held_back','2027-01-04 17:03:13.344000',1);
INSERT INTO "cronctl_job" VALUES('bill','scheduler','worker','Lifecycle','default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:14.195000',NULL,NULL,1,NULL,'succeeded','2027-01-04 17:03:14.294000',0);
INSERT INTO "cronctl_job" VALUES('remind','scheduler','worker','Lifecycle','default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:15.131000',NULL,NULL,1,NULL,'succeeded','2027-01-04 17:03:15.226000',0);
INSERT INTO "cronctl_job" VALUES('backup','exec','worker','Backups','default',NULL,'UTC',0,7200.0,0,'2027-01-04 17:03:15.989000',NULL,NULL,2,NULL,'failed','2027-01-04 17:03:16.840000',1);
INSERT INTO "cronctl_job" VALUES('match_payments','scheduler','worker','PayIn','default','* * * * * *','UTC',0,NULL,0,'2027-01-04 17:03:22.635000','2027-01-04 17:03:27.000000','started',3,NULL,'succeeded','2027-01-04 17:03:27.048000',0);
INSERT INTO "cronctl_job" VALUES('pay_out','scheduler','worker','PayOut','billing','* * * * * *','Europe/Zurich',0,1800.0,0,'2027-01-04 17:03:22.635000','2027-01-04 17:03:27.000000','held',2,'all:80c61664-4c7c-4d6a-90e4-0a86315f4cc1:6fafac58-67a1-432e-b96c-667076c837ec','interrupted','2027-01-04 17:03:24.255000',0);
INSERT INTO "cronctl_job" VALUES('warm_cache','scheduler','both',NULL,'default','0 3 1 7 *','UTC',0,NULL,0,'2027-01-04 17:03:22.635000',NULL,NULL,0,NULL,NULL,NULL,0);
CREATE TABLE cronctl_process (
	id VARCHAR(64) NOT NULL, 
	kind TEXT NOT NULL, 
	role TEXT NOT NULL, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	version TEXT NOT NULL, 
	lanes JSON NOT NULL, 
	jobs JSON NOT NULL, 
	other_jobs JSON NOT NULL, 
	disabled_jobs JSON NOT NULL, 
	renew FLOAT NOT NULL, 
	started DATETIME NOT NULL, 
	seen DATETIME NOT NULL, 
	stopped DATETIME, 
	PRIMARY KEY (id)
);
INSERT INTO "cronctl_process" VALUES('795f80ac-8bf4-4786-adf8-0e2a850fb98c','once','once','worker-1',26763,'0.1.0','["default"]','["report"]','[]','[]',20.0,'2027-01-04 17:03:11.002000','2027-01-04 17:03:11.114000','2027-01-04 17:03:11.114000');
INSERT INTO "cronctl_process" VALUES('6f846c5b-9aa8-44d1-a772-3ac0ed25458d','once','once','worker-1',26771,'0.1.0','["default"]','["export"]','[]','[]',20.0,'2027-01-04 17:03:12.228000','2027-01-04 17:03:12.358000','2027-01-04 17:03:12.358000');
INSERT INTO "cronctl_process" VALUES('757cb395-3ec8-4231-92ee-df918df3321e','once','once','worker-1',26797,'0.1.0','["default"]','["mail"]','[]','[]',20.0,'2027-01-04 17:03:13.271000','2027-01-04 17:03:13.354000','2027-01-04 17:03:13.354000');
INSERT INTO "cronctl_process" VALUES('21d0c721-25f9-4939-ab89-809be8588052','once','once','worker-1',26860,'0.1.0','["default"]','["bill"]','[]','[]',20.0,'2027-01-04 17:03:14.195000','2027-01-04 17:03:14.302000','2027-01-04 17:03:14.302000');
INSERT INTO "cronctl_process" VALUES('6384ac73-4dd8-4424-9a5f-288eeb592a14','once','once','worker-1',26868,'0.1.0','["default"]','["remind"]','[]','[]',20.0,'2027-01-04 17:03:15.131000','2027-01-04 17:03:15.230000','2027-01-04 17:03:15.230000');
INSERT INTO "cronctl_process" VALUES('f082c929-3bfd-4c0d-9efb-44889eb57a23','exec','exec','worker-1',26875,'0.1.0','["default"]','["backup"]','[]','[]',20.0,'2027-01-04 17:03:15.989000','2027-01-04 17:03:16.046000','2027-01-04 17:03:16.046000');
INSERT INTO "cronctl_process" VALUES('06f355ab-405c-492d-8710-787db2264872','exec','exec','worker-1',26883,'0.1.0','["default"]','["backup"]','[]','[]',20.0,'2027-01-04 17:03:16.771000','2027-01-04 17:03:16.850000','2027-01-04 17:03:16.850000');
INSERT INTO "cronctl_process" VALUES('77f39fdc-a615-43cb-9f18-9722b7a7627d','scheduler','all','worker-1',26942,'0.1.0','["billing", "default"]','["match_payments", "pay_out", "report", "export", "mail", "warm_cache", "bill", "remind"]','[]','[]',20.0,'2027-01-04 17:03:22.635000','2027-01-04 17:03:24.258000','2027-01-04 17:03:24.258000');
INSERT INTO "cronctl_process" VALUES('80c61664-4c7c-4d6a-90e4-0a86315f4cc1','scheduler','all','worker-1',26959,'0.1.0','["billing", "default"]','["match_payments", "pay_out", "report", "export", "mail", "warm_cache", "bill", "remind"]','[]','[]',20.0,'2027-01-04 17:03:26.469000','2027-01-04 17:03:26.498000',NULL);
CREATE TABLE cronctl_run (
	job VARCHAR(256) NOT NULL, 
	fence BIGINT NOT NULL, 
	tick DATETIME, 
	process TEXT NOT NULL, 
	started DATETIME NOT NULL, 
	lag FLOAT, 
	duration FLOAT, 
	outcome TEXT NOT NULL, 
	error TEXT, 
	failed_rows BIGINT, 
	PRIMARY KEY (job, fence)
);
INSERT INTO "cronctl_run" VALUES('report',1,NULL,'795f80ac-8bf4-4786-adf8-0e2a850fb98c','2027-01-04 17:03:11.067000',2.5125743666649213992e-02,2.066279001155635342e-03,'failed','RuntimeError: Zürich''s bank answered 503',NULL);
INSERT INTO "cronctl_run" VALUES('export',1,NULL,'6f846c5b-9aa8-44d1-a772-3ac0ed25458d','2027-01-04 17:03:12.302000',3.16148995098046725615e-02,3.91393001336837187409e-04,'partial','ValueError: no address',2);
INSERT INTO "cronctl_run" VALUES('mail',1,NULL,'757cb395-3ec8-4231-92ee-df918df3321e','2027-01-04 17:03:13.330000',0.00823449715244351,2.55688999459380283951e-04,'held_back','the provider is down',NULL);
INSERT INTO "cronctl_run" VALUES('bill',1,NULL,'21d0c721-25f9-4939-ab89-809be8588052','2027-01-04 17:03:14.226000',1.59460348641005111858e-02,5.00222139999095816165e-02,'succeeded',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('remind',1,NULL,'6384ac73-4dd8-4424-9a5f-288eeb592a14','2027-01-04 17:03:15.162000',1.20061927009373903274e-02,4.93816350008273730054e-02,'succeeded',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('backup',1,NULL,'f082c929-3bfd-4c0d-9efb-44889eb57a23','2027-01-04 17:03:16.018000',1.14916214843105990439e-02,2.80593400020734407007e-03,'succeeded',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('backup',2,NULL,'06f355ab-405c-492d-8710-787db2264872','2027-01-04 17:03:16.825000',0.00918551004724577,3.15374599995266180485e-03,'failed','ChildProcessError: the command exited with code 1',NULL);
INSERT INTO "cronctl_run" VALUES('match_payments',1,'2027-01-04 17:03:23.000000','77f39fdc-a615-43cb-9f18-9722b7a7627d','2027-01-04 17:03:23.006000',1.21134175278712064027e-02,7.9082190004555741325e-03,'succeeded',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('pay_out',1,'2027-01-04 17:03:23.000000','77f39fdc-a615-43cb-9f18-9722b7a7627d','2027-01-04 17:03:23.006000',3.75253155289101414382e-02,1.20104510799865238368e+00,'interrupted','It was still running when its process shut down.',NULL);
INSERT INTO "cronctl_run" VALUES('match_payments',2,'2027-01-04 17:03:26.000000','80c61664-4c7c-4d6a-90e4-0a86315f4cc1','2027-01-04 17:03:26.511000',5.30216964636565535329e-01,7.54208400030620396137e-03,'succeeded',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('pay_out',2,'2027-01-04 17:03:26.000000','80c61664-4c7c-4d6a-90e4-0a86315f4cc1','2027-01-04 17:03:26.511000',NULL,NULL,'running',NULL,NULL);
INSERT INTO "cronctl_run" VALUES('match_payments',3,'2027-01-04 17:03:27.000000','80c61664-4c7c-4d6a-90e4-0a86315f4cc1','2027-01-04 17:03:27.010000',1.79554826354433316737e-02,0.000788847000876558,'succeeded',NULL,NULL);
CREATE TABLE cronctl_switch (
	kind VARCHAR(16) NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	disabled_at DATETIME NOT NULL, 
	disabled_by TEXT NOT NULL, 
	reason TEXT, 
	review_at DATETIME, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "cronctl_switch" VALUES('flag','Reports','2027-01-04 17:03:20.197000','ops@bastion','Zürich''s bank is down','2027-01-04 19:03:20.000000');
INSERT INTO "cronctl_switch" VALUES('job','backup','2027-01-04 17:03:20.876000','ops@bastion','the disk is full',NULL);
CREATE TABLE cronctl_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT cronctl_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "cronctl_version" VALUES('0002');
CREATE TABLE organizations (id integer PRIMARY KEY, timezone text, billing_day date, reminder_day date);
INSERT INTO "organizations" VALUES(1,'Asia/Jerusalem','2027-01-03','2027-01-04');
INSERT INTO "organizations" VALUES(2,'Pacific/Auckland','2027-01-05','2027-01-05');
CREATE TABLE outbox (organization integer, day text);
INSERT INTO "outbox" VALUES(1,'2027-01-04');
INSERT INTO "outbox" VALUES(2,'2027-01-05');
INSERT INTO "outbox" VALUES(2,'2027-01-04');
INSERT INTO "outbox" VALUES(2,'2027-01-05');
CREATE TABLE subscriptions (id integer PRIMARY KEY, stage text);
INSERT INTO "subscriptions" VALUES(1207,'opened');
CREATE INDEX cronctl_run_started ON cronctl_run (started);
