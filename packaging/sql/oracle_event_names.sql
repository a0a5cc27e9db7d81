-- Writes eventsname.sed, the names of the wait events, for `kstacks profile --event-names` or for `sed -f`. The numbers
-- change between Oracle versions and patches, so run it on the database that is profiled.
--
--   sqlplus -s / as sysdba @oracle_event_names.sql

set define off echo off termout off feedback off heading off pagesize 0 linesize 400 trimspool on

spool eventsname.sed

-- In a replacement, sed gives a meaning to the backslash, the slash and the ampersand.
select 's/\<event#=' || event# || '\>/event='
       || replace(replace(replace(name, '\', '\\'), '/', '\/'), '&', '\&') || '/g'
  from v$event_name
 order by event#;

spool off

exit
